package runners

import (
	"context"

	"github.com/spool-runtime/spool/runners/internal/retention"
)

// BackupContents counts what a backup holds.
type BackupContents = retention.Contents

// Restored says what a backup holds, and what of it the store lacked.
type Restored = retention.Restored

// Backup writes the namespace's logs, blobs, waiting commands and registers to a new file. Runners may be at work.
// Of a damaged session it holds the sound start, and the mark of the loss.
func (rt *Runtime) Backup(ctx context.Context, file string) (BackupContents, error) {
	if _, err := rt.Incidents(ctx); err != nil {
		return BackupContents{}, err
	}
	return retention.Backup(ctx, rt.store, file)
}

// Restore verifies a backup or an archive, and adds to the namespace what that lacks. It refuses
// one that has another history for a session. Calling it again finishes a call that was cut short.
func (rt *Runtime) Restore(ctx context.Context, file string) (Restored, error) {
	return retention.Restore(ctx, rt.store, file)
}
