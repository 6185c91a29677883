package process

import (
	"io"
	"os"
	"sync"
)

// streams are the pipes between a program and the readers and writers of its [Command].
type streams struct {
	// theirs are the program's ends.
	theirs  []*os.File
	relays  []*relay
	input   *os.File
	feeding sync.WaitGroup
}

// connect gives c a pipe for each stream that needs one. Whether it fails or
// not, the caller must call handOver and then finish.
func (s *streams) connect(c Command) (l Launch, err error) {
	l = c.Launch
	if len(c.Input) > 0 {
		if l.Stdin, s.input, err = os.Pipe(); err != nil {
			return l, err
		}
		s.theirs = append(s.theirs, l.Stdin)
		s.feeding.Go(func() {
			// A program need not read its input.
			_, _ = s.input.Write(c.Input)
			s.input.Close()
		})
	}
	if c.Output != nil {
		if l.Stdout, err = s.relayTo(c.Output); err != nil {
			return l, err
		}
		l.Stderr = l.Stdout
	}
	if c.Errors != nil {
		l.Stderr, err = s.relayTo(c.Errors)
	}
	return l, err
}

func (s *streams) relayTo(w io.Writer) (*os.File, error) {
	r, err := startRelay(w)
	if err != nil {
		return nil, err
	}
	s.relays, s.theirs = append(s.relays, r), append(s.theirs, r.in)
	return r.in, nil
}

// handOver closes our copies of the program's ends.
func (s *streams) handOver() {
	for _, f := range s.theirs {
		f.Close()
	}
}

// closed returns a channel for each output, which is closed once no process holds that.
func (s *streams) closed() []<-chan struct{} {
	var all []<-chan struct{}
	for _, r := range s.relays {
		all = append(all, r.stopped)
	}
	return all
}

// finish passes on what has been written, and closes the pipes.
func (s *streams) finish() {
	if s.input != nil {
		s.input.Close()
	}
	s.feeding.Wait()
	for _, r := range s.relays {
		r.finish()
	}
}
