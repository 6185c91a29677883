package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrDenied means that the connection's credentials do not permit an operation.
var ErrDenied = errors.New("these NATS credentials may not")

// Right is something that only some roles may do.
type Right int

// The rights that set the roles apart.
const (
	// WriteLogs is the right to write logs, which runners and admins have.
	WriteLogs Right = iota
	// Administer is the right to create, change and purge streams, which admins have.
	Administer
)

// askTimeout bounds a question that a server may be set up never to answer.
const askTimeout = 2 * time.Second

// Permit returns [ErrDenied] if the server says that this connection lacks a right, so that work can be
// refused before any of it is done. It is advice: the server enforces, and if it does not say, Permit returns nil.
// After [Store.RequireSync] it also refuses the writing of logs on a server that does not sync.
func (s *Store) Permit(ctx context.Context, right Right) error {
	if right == WriteLogs && s.forbidden(ctx, s.logSubject("any")) {
		return fmt.Errorf("%w write the logs of namespace %s: use its runner's credentials, or hand the work to a runner, as `spool run --detach` does", ErrDenied, s.namespace)
	}
	if right == Administer && s.forbidden(ctx, "$JS.API.STREAM.PURGE."+logStream(0)) {
		return fmt.Errorf("%w change the store: use the admin's credentials", ErrDenied)
	}
	if right == WriteLogs {
		return s.checkSync(ctx)
	}
	return nil
}

// forbidden asks each time, because a server's configuration can be reloaded.
func (s *Store) forbidden(ctx context.Context, subject string) bool {
	if !s.conn.AuthRequired() {
		return false
	}
	var user struct {
		Permissions struct {
			Publish struct{ Allow, Deny []string }
		}
	}
	if !s.askServer(ctx, "$SYS.REQ.USER.INFO", &user) {
		return false
	}
	rules := user.Permissions.Publish
	covers := func(pattern string) bool { return subjectMatches(pattern, subject) }
	return len(rules.Allow) > 0 && !slices.ContainsFunc(rules.Allow, covers) || slices.ContainsFunc(rules.Deny, covers)
}

// askServer decodes the answer of a system service into data, and reports whether there was one.
func (s *Store) askServer(ctx context.Context, subject string, data any) bool {
	attempt, cancel := s.attempt(ctx, askTimeout)
	defer cancel()
	reply, err := s.conn.RequestWithContext(attempt, subject, nil)
	if err != nil {
		return false
	}
	var answer struct{ Data json.RawMessage }
	return json.Unmarshal(reply.Data, &answer) == nil && json.Unmarshal(answer.Data, data) == nil
}

func subjectMatches(pattern, subject string) bool {
	want, have := strings.Split(pattern, "."), strings.Split(subject, ".")
	for i, token := range want {
		if i == len(have) || token != ">" && token != "*" && token != have[i] {
			return false
		}
		if token == ">" {
			return true
		}
	}
	return len(want) == len(have)
}

// refusable tells a refused write from a lost one. The server answers neither,
// and reports the refusal only to the connection, so it would be retried without end.
type refusable struct{ jetstream.JetStream }

func (js refusable) PublishMsg(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ack, err := js.JetStream.PublishMsg(ctx, msg, opts...)
	if errors.Is(err, context.DeadlineExceeded) {
		if last := js.Conn().LastError(); errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), strconv.Quote(msg.Subject)) {
			err = permanentError{fmt.Errorf("%w write to %s: check the namespace, and use a role that may", ErrDenied, msg.Subject)}
		}
	}
	return ack, err
}
