package runners

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/sandbox/tree"
)

// Relocate points a session whose workspace is gone at the directory that it was moved to, and reports whether it did.
// It does nothing for a session whose workspace is still there, is on another machine, or is one that Spool made.
func (rt *Runtime) Relocate(ctx context.Context, id events.SessionID, dir string) (moved bool, err error) {
	state, err := rt.Session(id).State(ctx)
	if err != nil || state.Worktree != nil || state.Portable != nil || rt.projectOf(state) == "" {
		return false, err
	}
	old := string(state.Workspace)
	if found, err := filepath.EvalSymlinks(old); found == old || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if dir, err = Workspace(dir); err != nil {
		return false, err
	}
	data, err := rt.kit.DataDir()
	if err != nil {
		return false, err
	}
	// A call that was cut short is settled from what the cache has of the tree before it.
	if err := tree.Relocate(filepath.Join(data, "cache"), old, dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if _, err := rt.Session(id).Relocate(ctx, dir); err != nil {
		return false, err
	}
	return true, rt.Settle(ctx, id)
}
