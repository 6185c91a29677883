package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/keyboard"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/timeline"
	"github.com/spool-runtime/spool/runners"
)

// declareRewind adds the flags that rewind and undo share.
func declareRewind(flags *pflag.FlagSet, rewind *runners.Rewind) {
	flags.Var(config.Scope(&rewind.Scope), "scope", "`WHAT` goes back: files, conversation or both (default both)")
	flags.BoolVar(&rewind.SkipUnsafe, "skip-unsafe", false, "leave alone the files that it is not safe to rewind, and rewind the rest")
}

// previewRewind succeeds also for a rewind that cannot be applied, since saying so is its job.
func (a *app) previewRewind(ctx context.Context, rt *runners.Runtime, id events.SessionID, rewind runners.Rewind) error {
	preview, err := rt.Preview(ctx, id, rewind)
	if err != nil {
		return err
	}
	if a.json {
		a.out.JSON(preview)
		return nil
	}
	a.out.Preview(id, preview, rewind.To == "")
	lead, apply := "To apply it:", []string{"rewind", string(id), "--apply", preview.Token}
	if len(preview.Unsafe) > 0 {
		lead, apply = "To leave the unsafe files as they are, and rewind the rest:", append(apply, "--skip-unsafe")
	}
	a.out.Line(screen.Plain, "\nNothing has been changed. %s", lead)
	a.out.Line(screen.Bold, "  %s", a.commandLine(apply...))
	return nil
}

// confirmRewind says what the user may not expect of a rewind that they have not previewed, before anything changes.
// It returns the token that holds the rewind to what was said, or "" if there was nothing to say.
func (a *app) confirmRewind(ctx context.Context, rt *runners.Runtime, id events.SessionID, rewind runners.Rewind, yes bool) (token string, err error) {
	preview, err := rt.Preview(ctx, id, rewind)
	doubtful := len(preview.Doubtful()) > 0
	if err != nil || !preview.CanApply || !preview.HasCautions() {
		return "", nil //nolint:nilerr // The rewind itself is refused, unless it is the repeat of one that has ended.
	}
	a.progress.Cautions(preview)
	keys, isTerminal := keyboard.Open(os.Stdin)
	switch {
	case yes:
	case isTerminal && a.progress.Terminal && !a.json && keys.Clear() == nil:
		a.progress.Print(screen.Bold, "Go on? [y]es, [n]o: ")
		line, err := keys.Line(ctx)
		a.progress.Entered()
		if word := strings.ToLower(line); err != nil || word != "y" && word != "yes" {
			return "", events.Invalidf("nothing was changed")
		}
	case doubtful:
		return "", events.Failuref(events.CodeDoubtful, "nothing was changed, because the changes to %s may be yours: --yes takes them back all the same", timeline.Paths(preview.Doubtful()))
	}
	return preview.Token, nil
}

// applyRewind asks nothing if yes is set.
func (a *app) applyRewind(ctx context.Context, rt *runners.Runtime, id events.SessionID, rewind runners.Rewind, yes bool) error {
	if rewind.Token == "" {
		token, err := a.confirmRewind(ctx, rt, id, rewind, yes)
		if err != nil {
			return err
		}
		// With a key, a repeat must be the same request although its preview differs.
		if rewind.ID == "" {
			rewind.Token = token
		}
	}
	receipt, err := rt.Rewind(ctx, id, rewind)
	if err != nil {
		return err
	}
	if a.json {
		a.out.JSON(receipt)
		return nil
	}
	a.out.Rewound(id, receipt)
	back := []string{"rewind", string(id), "--to", string(receipt.Checkpoint), "--yes"}
	if scope := receipt.Request.Scope; scope != events.ScopeBoth {
		back = append(back, "--scope", string(scope))
	}
	a.out.Line(screen.Plain, "\nTo take this rewind back:")
	a.out.Line(screen.Bold, "  %s", a.commandLine(back...))
	return nil
}

// noteEmptied explains why a session that has had turns has nothing to show or to resume.
func (a *app) noteEmptied(s projections.Summary) {
	if s.Status == events.StatusCompleted && s.Turns > 0 && s.ContextTokens == 0 && s.Result == "" && !a.json {
		a.progress.Line(screen.Plain, "the whole conversation has been rewound: `spool run --session %s PROMPT` starts it again", s.Session)
	}
}
