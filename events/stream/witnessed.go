package stream

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/internal/witness"
)

// A server passes over a message whose record is damaged, so a log or a register would read as its
// earlier state. On an embedded store, each answer about the end of one is compared with the journal.

// witnessedHead returns the newest acknowledged message of a log or a register.
// It is zero for any other subject, and on an external server.
func (s *Store) witnessedHead(subject string) witness.Entry {
	if s.local == nil || !witness.HasHead(subject) || strings.ContainsAny(subject, "*>") {
		return witness.Entry{}
	}
	return s.local.Head(subject)
}

// lookup asks the server for a message. It also returns the position up to which the answer accounts for the subject.
type lookup func() (msg *jetstream.RawStreamMsg, covered Position, err error)

// witnessed returns the server's answer, unless that leaves out an acknowledged message.
// Then it has the files inspected, which closes a log that has lost a commit, and asks again.
func (s *Store) witnessed(ctx context.Context, subject string, ask lookup) (*jetstream.RawStreamMsg, error) {
	for inspected := false; ; inspected = true {
		// The journal is read first, since it is never ahead of the stream.
		head := s.witnessedHead(subject)
		msg, covered, err := ask()
		if err != nil || covered >= Position(head.Seq) {
			return msg, err
		}
		if inspected {
			return nil, fmt.Errorf("%w: the server no longer has message %d of %s", events.ErrCorrupt, head.Seq, head.Stream)
		}
		if err := s.local.InspectFor(ctx, head); err != nil {
			return nil, err
		}
	}
}
