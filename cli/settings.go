package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func noModel() error {
	return events.Invalidf("no model is set: export ANTHROPIC_API_KEY and pass --model %s, or export OPENAI_API_KEY (for another server, OPENAI_BASE_URL) and pass --model %s, "+
		"or pass --model ollama/NAME; `spool models` lists more, SPOOL_MODEL sets a default, and `spool demo` needs no model", example("anthropic"), example("openai"))
}

// freshTask gives a new session its directories and the configured settings.
func (a *app) freshTask(task *runners.Task) (err error) {
	for _, root := range a.config.FlaggedRoots() {
		if info, err := os.Stat(root); err != nil || !info.IsDir() {
			a.warn("--instructions " + root + " is not a directory, so it adds nothing for now")
		}
	}
	task.Dir, task.Roots = a.dir, a.config.Roots()
	task.Settings, err = a.config.Fresh()
	if task.Repo.URL != "" { // trust in this directory is not trust in another repository
		task.Settings.Permissions.Trusted = a.config.Flagged.Permissions.Trusted
	}
	for _, ref := range task.Settings.Models() {
		if warning := retirement(ref); warning != "" {
			a.warn(warning)
		}
	}
	return err
}

// change returns what the command line changes in a session's settings, and the state that it is in now.
func (a *app) change(ctx context.Context, s *client.Session) (change events.Settings, current *projections.State, err error) {
	origin, err := s.Origin(ctx)
	if err != nil {
		return change, current, err
	}
	// A damaged session can still be forked. The runtime refuses to run it.
	if current, _, err = s.SoundState(ctx); err != nil {
		return change, current, err
	}
	for _, root := range a.config.FlaggedRoots() {
		if abs, err := filepath.Abs(root); err != nil || !slices.Contains(origin.Roots, events.Text(abs)) {
			a.warn("session " + string(s.ID()) + " keeps the instruction roots that it started with: " + root + " is searched only for --agent")
		}
	}
	origin.Workspace = current.Workspace // it may have been moved
	change, err = a.config.Change(current.Settings, projectOf(origin))
	return change, current, err
}

// projectOf returns the directory whose trust and rules are a session's own. Files that may come from a clone have none.
func projectOf(origin events.SessionStarted) string {
	switch {
	case origin.Worktree != nil:
		return string(origin.Worktree.Source)
	case origin.Portable != nil && origin.Portable.Manifest.IsZero():
		return ""
	default:
		return string(origin.Workspace)
	}
}

// needModel adds the configured model to settings that would leave a session with none.
func (a *app) needModel(change *events.Settings, current events.ModelRef) error {
	if current != "" || change.Model != "" {
		return nil
	}
	change.Model = a.config.Settings.Model
	if change.Model == "" {
		return noModel()
	}
	return nil
}

// lookup says where definitions and workflows are found, and how far they are trusted.
func (a *app) lookup() runners.Task {
	return runners.Task{Dir: a.dir, Roots: a.config.Roots(), Settings: events.Settings{
		Mode: a.config.Settings.Mode, Permissions: events.Permissions{Trusted: a.config.Trusted()},
	}}
}
