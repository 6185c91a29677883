package runners

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/internal/audit"
)

// Manifest says which logs a bundle holds, and where each ends.
type Manifest = audit.Manifest

// IsBundle reports whether a file starts as a bundle does.
func IsBundle(file string) bool { return audit.IsBundle(file) }

// ExportBundle writes the stored commits and blobs of a session, of its children and of the sources of its forks.
func (rt *Runtime) ExportBundle(ctx context.Context, id events.SessionID, w io.Writer) (Manifest, error) {
	manifest, err := audit.Export(ctx, rt.store, id, w)
	if errors.Is(err, audit.ErrNoLog) {
		err = fmt.Errorf("%w: %s", client.ErrNotFound, id)
	}
	return manifest, err
}

// VerifyBundle is [Runtime.Verify] for a bundle. It needs no store.
func VerifyBundle(ctx context.Context, file string, seals ...Seal) (AuditReport, error) {
	bundle, err := audit.OpenBundle(file)
	if err != nil {
		return AuditReport{}, err
	}
	defer bundle.Close()
	return bundle.Verify(ctx, seals...)
}

// ImportBundle stores a bundle's sessions under their own ids, with the same bytes and hashes, and
// runs nothing. A bundle that is refused leaves nothing. An import that was interrupted can be run again.
func (rt *Runtime) ImportBundle(ctx context.Context, file string) (Manifest, error) {
	bundle, err := audit.OpenBundle(file)
	if err != nil {
		return Manifest{}, err
	}
	defer bundle.Close()
	return bundle.Manifest, bundle.Import(ctx, rt.store)
}
