package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/family"
	"github.com/spool-runtime/spool/runners/internal/images"
	"github.com/spool-runtime/spool/runners/internal/patch"
	"github.com/spool-runtime/spool/sandbox"
	"github.com/spool-runtime/spool/sandbox/tree"
)

type effect = func(context.Context) []events.Payload

// place is what an effect knows of the session's workspace and its open checkpoint.
type place struct {
	*Agent
	session events.SessionID
	family  events.SessionID
	root    string
	limits  events.Limits
	open    projections.Open
	rewind  *projections.Rewind
}

func (a *Agent) place(s *projections.State) place {
	return place{Agent: a, session: s.Session, family: family.Root(s), root: string(s.Workspace), limits: s.Settings.Limits.OrDefault(), open: s.Checkpoint, rewind: s.Rewind}
}

// scanner opens the tree once for each claim, since it keeps what it has learnt of the files.
func (p place) scanner() (*tree.Tree, error) {
	if p.tree != nil && p.keptSize == p.limits.KeptSize {
		return p.tree, nil
	}
	p.closeTree()
	var err error
	p.keptSize = p.limits.KeptSize
	secret := p.guard.secret
	skip := func(rel string) bool { return sandbox.Temporary(rel) || secret(rel) }
	var open tree.OpenFiles
	if p.site != nil && p.copy == nil {
		open = p.site.openFiles
	}
	p.tree, err = p.kit.Tree(p.root, tree.Options{KeptSize: p.keptSize, Open: open, Skip: skip, Tracked: p.copy.Tracks, Private: p.copy != nil, Family: string(p.family), Cache: p.copy.Cache(), Progress: func(files int, bytes int64) {
		text := fmt.Sprintf("reading the workspace for checkpoints: %d files, %d MiB", files, bytes>>20)
		p.store.PublishPiece(p.session, stream.Piece{Kind: stream.KindProgress, Text: text})
	}})
	return p.tree, err
}

// keep waits out an outage, since the images may be of changes that have been made.
func (p place) keep(ctx context.Context, changes []events.Change, content func(events.Hash) ([]byte, bool)) error {
	p.copy.Track(changes)
	for {
		if err := images.Keep(context.WithoutCancel(ctx), p.store, changes, content); !errors.Is(err, stream.ErrUnavailable) || ctx.Err() != nil {
			return err
		}
	}
}

func staged(changes []events.Change) []events.Payload {
	list := make([]events.Payload, len(changes))
	for i, change := range changes {
		list[i] = events.CheckpointStaged{Change: change}
	}
	return list
}

func local(content func(events.Hash) ([]byte, bool)) func(events.Image) ([]byte, error) {
	return func(image events.Image) ([]byte, error) {
		if data, found := content(image.Hash); found || image.Size == 0 {
			return data, nil
		}
		return nil, errors.New("its content was not kept")
	}
}

func trouble(code events.Code, format string, args ...any) events.Failure {
	return *events.Failuref(code, format, args...)
}

// summary draws the diff of a receipt.
func (p place) summary(changes []events.Change, content func(events.Hash) ([]byte, bool)) *events.Diff {
	return patch.Summary(changes, patch.Content(Drawn(p.guard.Redactor, local(content))))
}

func notRun(j job, format string, args ...any) []events.Payload {
	return []events.Payload{events.ToolFinished{Call: j.index, Tool: j.Tool, Outcome: events.OutcomeError,
		Output: events.Text("Error: not run, and nothing was changed: " + fmt.Sprintf(format, args...))}}
}
