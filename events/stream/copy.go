package stream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
)

// Verbatim is a commit as its stream holds it.
type Verbatim struct {
	Session  events.SessionID
	Position Position
	Data     []byte
}

// ScanVerbatim is [Source.Scan] that decodes nothing, and so reads no blob.
func (src Source) ScanVerbatim(ctx context.Context, after, until Position, fn func(Verbatim) error) error {
	sc := scan{Source: src, after: after, until: until}
	sc.deliver = func(subject string, at Position, data []byte) error {
		if id := sessionOf(subject); id.Validate() == nil && subject == src.store.logSubject(id) {
			return fn(Verbatim{id, at, data})
		}
		return nil
	}
	return sc.run(ctx)
}

// DecodeVerbatim decodes a commit, with its blobs.
func (s *Store) DecodeVerbatim(ctx context.Context, v Verbatim) (events.Commit, error) {
	return events.DecodeCommit(s.namespace, v.Session, v.Data, s.blobSource(ctx, commitBudget))
}

// PutVerbatim appends a commit from another store, after a position of its session's log.
// Its blobs must be stored, and the caller must have checked its chain.
func (s *Store) PutVerbatim(ctx context.Context, id events.SessionID, after Position, data []byte) (Position, error) {
	log, err := s.Log(id)
	if err != nil {
		return 0, err
	}
	log.at = after
	return log.put(ctx, data, nil)
}

// Parcel is a command that waits in the inbox, in a form that any store and namespace can take.
type Parcel struct {
	Session events.SessionID `json:"session"`
	Pool    events.Pool      `json:"pool"`
	// Due is set for a timer.
	Due   time.Time     `json:"due,omitzero"`
	Data  []byte        `json:"data"`
	Needs []events.Hash `json:"needs,omitempty"`
}

// Parcels passes to fn the namespace's readable letters and timers after a position, and returns the position reached.
func (s *Store) Parcels(ctx context.Context, after Position, fn func(Parcel, events.Command)) (Position, error) {
	for {
		msg, err := s.next(ctx, s.inbox, fmt.Sprintf("spool.*.%s.>", s.namespace), after)
		if msg == nil || err != nil {
			return after, err
		}
		after = Position(msg.Sequence)
		var due time.Time
		if strings.HasPrefix(msg.Subject, timerPrefix) {
			msg.Subject = msg.Subject[:strings.LastIndexByte(msg.Subject, '.')]
			if due, err = time.Parse(time.RFC3339Nano, strings.TrimPrefix(msg.Header.Get("Nats-Schedule"), "@at ")); err != nil {
				continue
			}
		}
		letter, err := s.letter(ctx, msg.Subject, after, msg.Data)
		switch {
		case err != nil:
			return after, err
		case errors.Is(letter.Unreadable, events.ErrNewerFormat):
			return after, letter.Unreadable
		case letter.Unreadable == nil:
			fn(Parcel{letter.Session, letter.Pool, due, msg.Data, letter.Command.Needs()}, letter.Command)
		}
	}
}

// PutParcel puts a parcel in the inbox. Its blobs must be stored. Runners drop a repeat.
func (s *Store) PutParcel(ctx context.Context, p Parcel) error {
	cmd, err := events.DecodeCommand(p.Data, s.blobSource(ctx, commandBudget))
	switch {
	case err != nil:
		return err
	case p.Due.IsZero():
		return s.Send(ctx, p.Session, p.Pool, cmd)
	default:
		return s.SetTimer(ctx, p.Session, p.Pool, cmd, p.Due)
	}
}

// AllRegisters returns the values of the namespace's registers.
func (s *Store) AllRegisters(ctx context.Context) (map[Register][]byte, error) {
	prefix := registerPrefix + string(s.namespace) + "."
	all := map[Register][]byte{}
	for after := Position(0); ; {
		msg, err := s.next(ctx, s.registers, prefix+">", after)
		if msg == nil || err != nil {
			return all, err
		}
		after, all[Register(strings.TrimPrefix(msg.Subject, prefix))] = Position(msg.Sequence), msg.Data
	}
}
