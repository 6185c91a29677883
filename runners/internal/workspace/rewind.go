package workspace

import (
	"context"
	"errors"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/runners/internal/host"
	"github.com/spool-runtime/spool/sandbox"
)

const textRewound = "Not run: the user rewound the session to just before this call."

// Preview plans a rewind from the ledger and the files as they are now.
func Preview(ctx context.Context, store *stream.Store, ledger *projections.Ledger, s *projections.State, req events.RewindRequested) (projections.Preview, error) {
	if req.Scope == events.ScopeConversation {
		return ledger.Preview(s, req, nil)
	}
	if files, stored, err := StoredTree(ctx, store, ledger, s, s.At()); err != nil {
		return projections.Preview{}, err
	} else if stored {
		return ledger.Preview(s, req, files.Disk())
	}
	if obstacle := host.CheckWorkspace(s.Workspace); obstacle != nil {
		return projections.Preview{}, obstacle
	}
	w, err := sandbox.Open(string(s.Workspace))
	if err != nil {
		return projections.Preview{}, err
	}
	defer w.Close()
	return ledger.Preview(s, req, w)
}

// Unsafe returns why a preview cannot be applied, or nil.
func Unsafe(preview projections.Preview) *events.Failure {
	if preview.CanApply {
		return nil
	}
	var paths []events.Path
	for _, file := range preview.Unsafe {
		paths = append(paths, file.Path)
	}
	return events.Failuref(preview.Unsafe[0].Reason, "nothing was changed, because it is not safe to rewind %s: --skip-unsafe rewinds the rest", listed(paths))
}

// Stale is the refusal of a token that no longer holds.
func Stale() *events.Failure {
	return events.Failuref(events.CodePreviewStale, "nothing was changed, because the session or its files have changed since the preview: preview the rewind again")
}

// stageRewind plans the rewind again, and stages it if that gives what the user saw.
// Its file states are all in the log already.
func (v view) stageRewind(ctx context.Context) []events.Payload {
	ledger, s, err := history.Ledger(ctx, v.Store, v.session)
	var preview projections.Preview
	if err == nil {
		preview, err = Preview(ctx, v.Store, ledger, s, v.rewind.RewindRequested)
	}
	done := projections.Rewound{RewindApplied: events.RewindApplied{Conversation: preview.Conversation, Note: textRewound}}
	if err == nil && preview.Conversation != 0 {
		done.Past, err = history.Past(ctx, v.Store, v.session, preview.Conversation)
	}
	if ctx.Err() != nil || errors.Is(err, stream.ErrUnavailable) {
		return nil
	}
	refusal, _ := errors.AsType[*events.Failure](err)
	switch {
	case refusal != nil:
	case err != nil:
		refusal = events.Failuref(events.CodeCheckpointFailed, "%v", err)
	case preview.Token != v.rewind.Token:
		refusal = Stale()
	default:
		refusal = Unsafe(preview)
	}
	if refusal != nil {
		return []events.Payload{events.RewindRefused{Command: v.rewind.Command, Error: *refusal}}
	}
	for _, file := range preview.Unsafe {
		done.Skipped = append(done.Skipped, file.Path)
	}
	done.Notice = notice(s, done, preview)
	v.pending = pending{ending: done}
	return append([]events.Payload{events.CheckpointPrepared{Tracking: events.TrackRewind}}, staged(preview.Changes)...)
}

// notice returns what the model must know if the files will not be as the conversation left them.
func notice(s *projections.State, done projections.Rewound, preview projections.Preview) events.Text {
	var paths []events.Path
	for _, file := range preview.Files {
		paths = append(paths, file.Path)
	}
	say := func(before events.Text, what string) events.Text {
		return before + events.Text("[The user rewound "+what+". Read files again before you rely on them.]")
	}
	switch {
	case preview.Scope == events.ScopeFiles && len(paths) > 0:
		return say(s.Notice, "these files to an earlier state: "+listed(paths))
	case preview.Scope != events.ScopeBoth:
		return s.Notice
	case len(done.Skipped) > 0:
		return say(done.Past.Notice, "the session, but these keep later changes: "+listed(done.Skipped))
	default:
		return done.Past.Notice
	}
}
