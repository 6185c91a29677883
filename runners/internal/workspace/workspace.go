// Package workspace has a session's files: in the user's own directory, in a git worktree, or
// in the log with a copy on each runner. It also makes the checkpoints, which are the same in all three.
package workspace

import (
	"context"
	"fmt"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/host"
	"github.com/spool-runtime/spool/runners/internal/loop"
	"github.com/spool-runtime/spool/runners/internal/portable"
)

// Workspace is where one claim finds a session's files. A method that returns a step returns nil if there is nothing to do.
type Workspace interface {
	// Locate returns the state with the directory that the files have on this runner.
	Locate(s *projections.State) *projections.State
	// Prepare makes the files ready for a run.
	Prepare(s *projections.State) loop.Step
	// Bind records where the files start from.
	Bind(s *projections.State) loop.Step
	// Continue carries on with the open checkpoint. It returns nil when it is for that checkpoint's call to run.
	Continue(s *projections.State, ending bool) loop.Step
	// Flush records what background commands have changed. It comes before anything but a command changes files, and wherever the run may stop.
	Flush(s *projections.State) loop.Step
	// Save puts into the log what is only on this runner. It comes just before the run or the claim ends.
	Save(s *projections.State) loop.Step
	// Remove follows a run, if the files were made for it.
	Remove(s *projections.State) loop.Step

	// PlaceChild says in a child's first event where its files are. settings are the child's.
	PlaceChild(ctx context.Context, s *projections.State, child *events.ChildStarted, settings events.Settings) error
	// IsShared reports whether children change these very files. If not, a child's changes are here only once they are adopted.
	IsShared() bool
	// Adopt makes the changes of ended children the session's own, as the checkpoint that prepared opens.
	Adopt(s *projections.State, prepared events.CheckpointPrepared) loop.Step

	// Close comes after the claim's last effect.
	Close(s *projections.State)
}

// Open returns the workspace of a claim, and the checkpoints in it.
func Open(session *host.Session, s *projections.State) (Workspace, *Checkpoints) {
	c := &Checkpoints{Session: session}
	switch s.WorkspaceKind() {
	case events.WorkspacePortable:
		return &portableCopy{Checkpoints: c}, c
	case events.WorkspaceWorktree:
		return &gitWorktree{local{Checkpoints: c}}, c
	default:
		return &local{Checkpoints: c}, c
	}
}

// SharingKey names the files that a session would share with other threads. It is "" if the session has changes of its own.
func SharingKey(s *projections.State) string {
	switch p := s.Portable; {
	case p == nil:
		return fmt.Sprintf("%q %q", s.Placement.Host, s.Workspace)
	case s.TreeAt != 0:
		return ""
	case p.Manifest.IsZero():
		return fmt.Sprintf("%v %s %d", p.Repo, p.Parent, p.At)
	default:
		return p.Manifest.String()
	}
}

// StoredTree returns the files of a session at an event, if the log has them all. Otherwise it has only their changes.
func StoredTree(ctx context.Context, store *stream.Store, ledger *projections.Ledger, s *projections.State, at uint64) (files portable.Tree, stored bool, err error) {
	if s.Portable == nil {
		return nil, false, nil
	}
	files, err = portable.TreeOf(ctx, store, ledger, s, at)
	return files, true, err
}

// Changed returns the paths that a session's checkpoints have changed up to an event, with their states then.
func Changed(ctx context.Context, store *stream.Store, ledger *projections.Ledger, s *projections.State, at uint64) (map[events.Path]events.FileState, error) {
	if s.Portable == nil {
		return ledger.TreeAt(at, false), nil
	}
	return portable.Changed(ctx, store, ledger, s, at)
}

// Successor returns the base for a new session that goes on with another's files, or nil if those are in a directory.
func Successor(old *projections.State) *events.Portable {
	if old.Portable == nil || old.PendingClone() != nil {
		return old.Portable
	}
	return &events.Portable{Parent: old.Session, At: old.At()}
}
