package stream

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/spool-runtime/spool/events"
)

const (
	// AuditStream holds one JSON message for each event that a relay has passed on.
	AuditStream = "SPOOL_AUDIT"

	auditSubjects = "spool.audit."
	// auditWindow is how long the stream knows a repeat. The server keeps each id in memory for that long.
	auditWindow = time.Hour
)

// CreateAuditStream creates [AuditStream], with the store's number of replicas. One that exists is left as it is.
func (s *Store) CreateAuditStream(ctx context.Context) error {
	if err := s.retry(ctx, patience, s.ensureAudit); err != nil {
		return fmt.Errorf("create stream %s: %w", AuditStream, err)
	}
	return nil
}

func (s *Store) ensureAudit(ctx context.Context) error {
	config := streamConfig(AuditStream, s.blobs.CachedInfo().Config.Replicas, auditSubjects+">")
	config.Duplicates, config.DenyDelete = auditWindow, s.local != nil
	_, err := s.ensure(ctx, config)
	return err
}

// purgeRelayed removes the relayed events of an erased session, but for its tombstone, which a relay may publish at any moment.
func (s *Store) purgeRelayed(ctx context.Context, id events.SessionID, remove removal) error {
	relayed, err := s.findStream(ctx, AuditStream)
	if relayed == nil || relayed.CachedInfo().State.Msgs == 0 {
		return err
	}
	session, before := fmt.Sprintf("%s%s.%s.", auditSubjects, s.namespace, id), relayed.CachedInfo().State.LastSeq+1
	tombstone, err := s.last(ctx, relayed, session+string(events.TypeSessionErased))
	if err != nil {
		return err
	}
	if tombstone != nil {
		before = tombstone.Sequence
	}
	return remove(ctx, relayed, session+">", Position(before))
}

// plainType keeps a type that another program wrote from acting as subject syntax.
var plainType = regexp.MustCompile(`^[\w-]{1,40}(\.[\w-]{1,40}){0,3}$`)

func relaySubject(e events.Event) string {
	name := string(e.Type())
	if !plainType.MatchString(name) {
		name = "unknown"
	}
	return fmt.Sprintf("%s%s.%s.%s", auditSubjects, e.Namespace, e.Session, name)
}
