package stream

import (
	"context"
	"log/slog"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/internal/witness"
)

// localServer is what the embedded server offers beyond NATS, since its files are on this machine.
// A connection from package embedded has one as its in-process server.
type localServer interface {
	// Witness makes sure that an acknowledged message is on disk, and notes it. See package witness.
	Witness(entry witness.Entry) error
	// Head returns the newest message that has been witnessed for a log or a register, or the zero entry.
	Head(subject string) witness.Entry
	// InspectFor has the files inspected because the server lacks a witnessed message, and returns once they are served again.
	InspectFor(ctx context.Context, missing witness.Entry) error
	// ReportTo names the logger that is told of damage which this process finds.
	ReportTo(logger *slog.Logger)
	// Scrub takes all removed messages out of the files, and the erased sessions out of what was kept aside.
	Scrub(ctx context.Context, erased []witness.Session) error
	// HasRoom reports whether the disk can take this many bytes and keep its reserve.
	HasRoom(size int) bool
	// ReserveForCancel lets writes use the reserve for as long as a cancel may take.
	ReserveForCancel()
	// Holder names this process in leases, or is empty. HolderGone reports whether such a process has ended.
	Holder() string
	HolderGone(name string) bool
}

// guarded is the way out for every message that the store writes.
type guarded struct {
	jetstream.JetStream
	// local is nil for an external server.
	local localServer
}

func (js guarded) PublishMsg(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if js.local == nil {
		return js.JetStream.PublishMsg(ctx, msg, opts...)
	}
	if strings.HasPrefix(msg.Subject, cancelPrefix) {
		js.local.ReserveForCancel()
	}
	// File content would use up the reserve before the cancel or the erasure that it was opened for.
	if isLeasing(ctx) && !js.local.HasRoom(len(msg.Data)) {
		return nil, &jetstream.APIError{ErrorCode: codeAccountFull, Description: "the disk is down to its reserve"}
	}
	ack, err := js.JetStream.PublishMsg(ctx, msg, opts...)
	if err != nil {
		return nil, err
	}
	return ack, js.local.Witness(witness.Of(ack.Stream, ack.Sequence, msg.Subject, msg.Data))
}

// noteRemoved notes that the inbox need no longer have a command of a session.
func (s *Store) noteRemoved(id events.SessionID, command events.CommandID) {
	if s.local != nil && command != "" {
		// Without the note, the next inspection reads the log to find out.
		_ = s.local.Witness(witness.RemovalOf(witness.Session{Namespace: s.namespace, ID: id}, command))
	}
}
