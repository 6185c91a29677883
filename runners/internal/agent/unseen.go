package agent

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/sandbox"
)

const (
	writeTool = "write_file"
	editTool  = "edit_file"

	// timeSlack is more than the error of any file system's times.
	timeSlack = 3 * time.Second
)

var errNotAsApproved = errors.New("the file has changed since the user was shown this change, so the approval does not cover it. Read the file again, and make the change anew")

// checkStaged refuses a change of the built-in file tools that would destroy what the model has not seen, or that is not the one that was approved.
func (p place) checkStaged(ctx context.Context, j job, stage *sandbox.Stage) error {
	changes := stage.Changes()
	approved := (j.Tool == writeTool || j.Tool == editTool) && j.Answer.Decision == events.Approved
	i := slices.IndexFunc(changes, func(c events.Change) bool { return c.Before.Kind == events.ImageFile })
	var changed time.Time
	// Nobody else works in a copy.
	if j.Tool == writeTool && i >= 0 && p.copy == nil {
		changed = sandbox.ChangeTime(p.root, changes[i].Path)
	}
	// The log is read only for a file that can have changed since the model saw it.
	replacesRecent := !changed.IsZero() && changed.After(p.created.Add(-timeSlack))
	if !approved && !replacesRecent {
		return nil
	}
	ledger, s, err := history.Ledger(ctx, p.store, p.session)
	switch {
	case err != nil:
		return fmt.Errorf("the session's log cannot be read: %w", err)
	case approved && !sameDiff(ledger.Shown[j.Answer.ID], p.proposal(stage)):
		return errNotAsApproved
	case replacesRecent && ledger.Unseen(s, changes[i].Path, changes[i].Before.Hash, changed):
		return fmt.Errorf("%s has changed since you last read it, or since you began if you have not read it. Read it again, and keep what is new in it", changes[i].Path)
	}
	return nil
}

func sameDiff(shown, now *events.Diff) bool {
	switch {
	case shown == nil || now == nil:
		return shown == now
	case shown.Digest.IsZero(): // it was stored without one
		return reflect.DeepEqual(shown.Files, now.Files)
	}
	return shown.Digest == now.Digest
}

// digestOf identifies changes by the whole content on both sides, of which a diff shows only a part.
func digestOf(changes []events.Change) events.Hash {
	var text []byte
	for _, c := range changes {
		text = fmt.Appendf(text, "%q %s %s\n", c.Path, c.Before.Hash, c.After.Hash)
	}
	return events.Sum(text)
}
