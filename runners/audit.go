package runners

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/internal/audit"
)

type (
	// AuditReport is what a check of stored logs found.
	AuditReport = audit.Report
	// Fault is the first bad place in a session's log.
	Fault = audit.Fault
	// FaultKind says what is wrong there: changed, gap, blob, fork_source, cut, missing, rewritten, lost or store.
	FaultKind = audit.FaultKind
	// Erasure is a session of which only a tombstone is left.
	Erasure = audit.Erasure
	// Seal is the signed heads of a namespace's sessions, to be kept outside NATS.
	Seal = audit.Seal
	// SealError is a seal that was changed, or that no trusted key signed.
	SealError = audit.SealError
)

// ReadSeal reads what [Seal.Write] wrote. One of the trusted keys must have signed it.
func ReadSeal(r io.Reader, trusted ...ed25519.PublicKey) (Seal, error) {
	return audit.ReadSeal(r, trusted...)
}

// Verify checks the hash chains and blobs of a session or, for "", of the namespace, and
// compares them with the seals, oldest first. Damage is in the report, and is not an error.
func (rt *Runtime) Verify(ctx context.Context, id events.SessionID, seals ...Seal) (AuditReport, error) {
	incidents, err := rt.Incidents(ctx)
	if err != nil {
		return AuditReport{}, err
	}
	report, err := audit.Verify(ctx, rt.store, id, seals...)
	for _, incident := range incidents {
		if id == "" && len(incident.Losses) > 0 {
			report.Faults = append(report.Faults, Fault{Kind: audit.StoreLoss, Message: incident.String() + ", and delete that directory when you have seen to this"})
		}
	}
	if err == nil && id != "" && report.Sessions == 0 {
		err = fmt.Errorf("%w: %s", client.ErrNotFound, id)
	}
	return report, err
}

// Seal verifies the namespace, against the previous seal unless that is nil, and signs that seal
// and the head of each sound session. A session with a fault keeps its head from the previous seal.
func (rt *Runtime) Seal(ctx context.Context, key ed25519.PrivateKey, previous *Seal) (Seal, AuditReport, error) {
	return audit.MakeSeal(ctx, rt.store, key, previous)
}
