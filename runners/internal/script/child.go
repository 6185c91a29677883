package script

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/events/text/excerpt"
)

// headroom is memory for what is outside the engine's count: Go's heap, stacks and threads.
const headroom = 512 * mib

func init() {
	if len(os.Args) != 1 || os.Args[0] != childName {
		return
	}
	// A parent-death signal would also come when only the starting thread ends.
	go func() {
		_, _ = os.NewFile(lifelineFD, "lifeline").Read(make([]byte, 1))
		os.Exit(1)
	}()
	err := serve(json.NewDecoder(os.NewFile(requestsFD, "requests")), newEncoder(os.NewFile(repliesFD, "replies")))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serve is the whole life of a child.
func serve(requests *json.Decoder, replies *json.Encoder) error {
	var o opening
	if err := requests.Decode(&o); err != nil {
		return err
	}
	if err := confine(o.Limits); err != nil {
		return fmt.Errorf("set limits: %w", err)
	}
	e, err := newEngine(o, replies)
	if err != nil {
		return fmt.Errorf("start QuickJS: %w", err)
	}
	last, err := e.begin(o)
	for err == nil && last.Waiting {
		if err := replies.Encode(last); err != nil {
			return err
		}
		var next json.RawMessage
		if err := requests.Decode(&next); err != nil {
			return err
		}
		last, err = e.deliver(next)
	}
	if fault, ok := errors.AsType[*Error](err); ok {
		fault.Message = excerpt.Within(fault.Message, maxText)
		last = reply{Fault: fault}
	} else if err != nil {
		return err
	}
	return replies.Encode(last)
}

// confine takes away what the engine offers a script no way to reach, in case it has a flaw.
func confine(l Limits) error {
	// The runtime opens its poller for the first timer, and could not afterwards.
	time.Sleep(time.Nanosecond)
	// A value that leaves the engine is copied a few times before its size is judged.
	if err := limitGrowth(4*uint64(l.Memory) + headroom); err != nil {
		return err
	}
	return errors.Join(lower(unix.RLIMIT_CORE, 0), lower(unix.RLIMIT_NOFILE, 0))
}

// lower reduces a resource limit for good, unless it is lower already.
func lower(resource int, to uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return err
	}
	to = min(to, limit.Cur)
	return unix.Setrlimit(resource, &unix.Rlimit{Cur: to, Max: to})
}
