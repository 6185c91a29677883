package main

import (
	"bytes"
	"net"
	"slices"
	"sync"
)

var (
	appendVerb = []byte("HPUB spool.log.")
	guard      = []byte("Nats-Expected-Last-Subject-Sequence")
	noGuard    = []byte("Not-A-Guard-For-A-Subjects-Sequence")
)

// valve holds back all that passes through one process's connections, as a partition
// does, and lets it through late. That is harder on a protocol than losing it.
type valve struct {
	mu sync.Mutex
	// open is closed while traffic flows. tripped is set while the valve waits for an append to shut on.
	open, tripped chan struct{}
}

func newValve() *valve {
	v := &valve{open: make(chan struct{})}
	close(v.open)
	return v
}

// arm makes the valve shut on the next append to a log, and returns a channel that is closed then.
func (v *valve) arm() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tripped = make(chan struct{})
	return v.tripped
}

func (v *valve) set(open bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.setLocked(open)
}

func (v *valve) setLocked(open bool) {
	v.tripped = nil
	select {
	case <-v.open:
		if !open {
			v.open = make(chan struct{})
		}
	default:
		if open {
			close(v.open)
		}
	}
}

func (v *valve) pass(data []byte) {
	v.mu.Lock()
	if v.tripped != nil && bytes.Contains(data, appendVerb) {
		close(v.tripped)
		v.setLocked(false)
	}
	open := v.open
	v.mu.Unlock()
	<-open
}

// network is the wires between the processes.
type network struct {
	mu        sync.Mutex
	listeners []net.Listener
}

func (n *network) listen() (net.Listener, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.listeners = append(n.listeners, l)
	}
	return l, err
}

// wire returns an address that leads through the valves to target or, for "", nowhere.
func (n *network) wire(target string, unfenced bool, valves ...*valve) (string, error) {
	l, err := n.listen()
	if err != nil {
		return "", err
	}
	carry := func(from, to net.Conn) {
		defer to.Close()
		for buffer := make([]byte, 64<<10); ; {
			size, err := from.Read(buffer)
			data := buffer[:size]
			for _, v := range valves {
				v.pass(data)
			}
			if unfenced && bytes.Contains(data, appendVerb) {
				data = bytes.ReplaceAll(data, guard, noGuard)
			}
			if _, failed := to.Write(data); err != nil || failed != nil {
				return
			}
		}
	}
	go func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			if target == "" {
				near.Close()
			} else if far, err := net.Dial("tcp", target); err != nil {
				near.Close()
			} else {
				go carry(near, far)
				go carry(far, near)
			}
		}
	}()
	return l.Addr().String(), nil
}

func (n *network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range slices.Backward(n.listeners) {
		l.Close()
	}
}
