package stream

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// The last token of a lease's subject is its holder: a session, a process of an embedded store, or
// nobody in particular. A lease ends early once its holder can no longer commit what it stored.
const (
	processHolder = "~"
	anyHolder     = "any"
)

type (
	claimKey   struct{}
	leasingKey struct{}
)

// WithClaim returns a context for the work of one claim on a session. A blob that
// [Store.PutBlob] stores under it, and that no commit names, may be removed once the claim has ended.
func WithClaim(ctx context.Context, id events.SessionID) context.Context {
	return context.WithValue(ctx, claimKey{}, id)
}

// isLeasing reports whether the context is that of a call of [Store.PutBlob].
func isLeasing(ctx context.Context) bool { return ctx.Value(leasingKey{}) != nil }

func (s *Store) leaseHolder(ctx context.Context) string {
	session, _ := ctx.Value(claimKey{}).(events.SessionID)
	if session != "" || s.local == nil {
		return cmp.Or(string(session), anyHolder)
	}
	if process := s.local.Holder(); process != "" {
		return processHolder + process
	}
	return anyHolder
}

// holderDone reports whether every lease that a holder has taken so far is of no further use.
func (s *Store) holderDone(ctx context.Context, holder string) (bool, error) {
	if process, isProcess := strings.CutPrefix(holder, processHolder); isProcess {
		return s.local != nil && s.local.HolderGone(process), nil
	}
	id := events.SessionID(holder)
	if holder == anyHolder || id.Validate() != nil {
		return false, nil
	}
	return s.atRest(ctx, id)
}

// atRest reports whether a session's newest commit shows that nobody owns it.
func (s *Store) atRest(ctx context.Context, id events.SessionID) (bool, error) {
	log, err := s.Log(id)
	if err != nil {
		return false, err
	}
	commit, at, err := log.Get(ctx, Live)
	if errors.Is(err, events.ErrCorrupt) {
		return false, nil
	}
	if at == 0 || err != nil {
		return false, err
	}
	_, released := commit.Events[len(commit.Events)-1].Data.(events.SessionReleased)
	return released || commit.Tombstone(), nil
}
