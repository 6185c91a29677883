package cli

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

// launch is what the commands that start a session share: where it runs, how it is found again, and how it is shown.
type launch struct {
	task      runners.Task
	workspace events.WorkspaceKind
	pool      events.Pool
	detach    bool
	view      viewFlags
}

func (a *app) declareLaunch(flags *pflag.FlagSet, l *launch) {
	a.declareStart(flags, l)
	flags.BoolVar(&l.detach, "detach", false, "hand the run to a pool of runners and print the session's id")
	flags.Var(config.Pool(&l.pool), "pool", "the pool's `NAME`, for --detach (default \"default\")")
	flags.Var(config.Given(&l.task.IdempotencyKey), "idempotency-key", "a repeat with this `KEY` sends nothing new; without --session the key names the session")
	l.view.declare(flags)
}

// declareStart adds the flags that say what a new session is.
func (a *app) declareStart(flags *pflag.FlagSet, l *launch) {
	flags.AddFlagSet(a.config.RunFlags)
	flags.Var(config.Workspace(&l.workspace), "workspace",
		"`KIND`: local is this directory, worktree a git worktree of it, portable a copy in the log that any runner can take (default local)")
	flags.Var(config.Given(&l.task.Repo.URL), "repo",
		"work in a portable clone of the git repository at `URL`, with this directory's settings; only --trust makes the clone trusted")
	flags.Var(config.Given(&l.task.Repo.Ref), "ref", "the branch, tag or commit `REF` of --repo (default: its HEAD)")
	flags.Var(config.Given(&l.task.Repo.Credential), "repo-credential", "clone with the runner's secret `NAME`, its variable SPOOL_CREDENTIAL_NAME")
	flags.Var(config.Labels(&l.task.Labels), "label", "mark a new session with `KEY=VALUE`, for ls and cancel; may be repeated")
}

// checkLaunch refuses flags that do not go together, before the store is opened.
func (a *app) checkLaunch(l *launch) error {
	a.json = a.json || l.view.streamJSON
	switch repo := l.task.Repo; {
	case l.pool != "" && !l.detach:
		return events.Invalidf("--pool needs --detach: without it the run stays in this process")
	case l.detach && l.view.streamJSON:
		return events.Invalidf("--stream-json cannot go with --detach: follow a detached run with `spool tail ID --from-start --json`")
	case repo.URL == "" && repo != (events.Repo{}):
		return events.Invalidf("--ref and --repo-credential are about a repository: name it with --repo")
	case repo.URL != "" && l.workspace != "" && l.workspace != events.WorkspacePortable:
		return events.Invalidf("--repo gives a portable workspace: leave out --workspace %s", l.workspace)
	case repo.URL != "":
		l.workspace = events.WorkspacePortable
		return repo.Validate()
	}
	return nil
}

// session returns the id that the flags give the session, or else a new one.
func (l *launch) session() events.SessionID {
	switch {
	case l.task.Session != "":
		return l.task.Session
	case l.task.IdempotencyKey != "":
		return runners.SessionOfKey(l.task.IdempotencyKey)
	default:
		return events.NewID[events.SessionID]()
	}
}

// detached prints the id of a session that has been handed to a pool.
func (a *app) detached(ctx context.Context, s *client.Session) error {
	// Until its first command is in the log, `ls` and `last` do not know the session.
	if err := s.Record(ctx); err != nil {
		return err
	}
	if a.json {
		a.out.JSON(struct {
			Session events.SessionID `json:"session"`
			Status  events.Status    `json:"status"`
		}{s.ID(), events.StatusRunning})
	} else {
		a.out.Line(screen.Plain, "%s", s.ID())
	}
	return nil
}
