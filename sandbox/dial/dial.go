// Package dial connects to hosts that a model named. A name is resolved once,
// its answers are checked, and the connection goes to those very addresses, so
// a name whose answer changes cannot lead to a private one. Of Spool it imports
// only guard/web.
package dial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/spool-runtime/spool/guard/web"
)

// The reasons for which [Dialer.Lookup] refuses a host. Each reads on from the host's name.
var (
	ErrPrivate    = errors.New("is private")
	ErrUnresolved = errors.New("does not resolve")
)

const (
	// maxAddresses is how many of a name's answers are tried. All are checked.
	maxAddresses = 8
	// headStart is how long an address is tried alone before the next one joins it (RFC 8305).
	headStart = 250 * time.Millisecond
)

// Dialer resolves and connects. A nil function stands for the system's.
type Dialer struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, addr netip.AddrPort) (net.Conn, error)
}

// Lookup returns the addresses of a host. Unless allowPrivate is set, one private address among them refuses all.
func (d Dialer) Lookup(ctx context.Context, host string, port uint16, allowPrivate bool) ([]netip.AddrPort, error) {
	name, err := web.Host(host)
	if err != nil {
		return nil, fmt.Errorf("the host %w: %w", ErrUnresolved, err)
	}
	if !allowPrivate && web.PrivateName(name) {
		return nil, fmt.Errorf("%s %w", name, ErrPrivate)
	}
	answers, err := d.resolve(ctx, name)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, fmt.Errorf("%s %w: %w", name, ErrUnresolved, err)
	case len(answers) == 0:
		return nil, fmt.Errorf("%s %w", name, ErrUnresolved)
	}
	addrs := make([]netip.AddrPort, len(answers))
	for i, answer := range answers {
		if !allowPrivate && web.PrivateAddr(answer) {
			return nil, fmt.Errorf("%s %w: it resolves to %s", name, ErrPrivate, answer.Unmap())
		}
		addrs[i] = netip.AddrPortFrom(answer.Unmap(), port)
	}
	return addrs, nil
}

func (d Dialer) resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	switch addr, err := netip.ParseAddr(name); {
	case err == nil:
		return []netip.Addr{addr}, nil
	case web.Localhost(name): // RFC 6761: no name server has a say
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	case d.Resolve != nil:
		return d.Resolve(ctx, name)
	}
	answers, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New(e.Err) // the whole message has the name server's address
	}
	return answers, err
}

// Connect returns a connection to the first of the addresses that accepts one.
func (d Dialer) Connect(ctx context.Context, addrs []netip.AddrPort) (net.Conn, error) {
	if len(addrs) == 0 {
		return nil, errors.New("there is no address to connect to")
	}
	addrs = addrs[:min(len(addrs), maxAddresses)]
	ctx, cancel := context.WithCancel(ctx)
	results, running := make(chan attempt), 0
	defer func() {
		cancel()
		for range running {
			if late := <-results; late.err == nil {
				late.conn.Close()
			}
		}
	}()
	var first error
	for len(addrs) > 0 || running > 0 {
		var next <-chan time.Time
		if len(addrs) > 0 {
			go func(addr netip.AddrPort) { results <- d.try(ctx, addr) }(addrs[0])
			addrs, running, next = addrs[1:], running+1, time.After(headStart)
		}
		select {
		case <-next:
		case result := <-results:
			running--
			if result.err == nil {
				return result.conn, nil
			}
			first = cmp.Or(first, result.err)
		}
	}
	return nil, first
}

type attempt struct {
	conn net.Conn
	err  error
}

func (d Dialer) try(ctx context.Context, addr netip.AddrPort) (a attempt) {
	if d.Dial != nil {
		a.conn, a.err = d.Dial(ctx, addr)
	} else {
		a.conn, a.err = new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	}
	return a
}
