package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/report"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/projections/timeline"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) showCommand() *cobra.Command {
	var (
		full bool
		at   runners.Moment
	)
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Print a session's status and transcript, or its context at any turn",
		Long: "Print the whole transcript, and mark what each compaction cut or shortened.\n" +
			"With --turn or --at, print instead all that the model had in view then, with nothing left out.",
		Example: "  spool show last\n  spool show last --turn 12",
		Args:    takes(1, 1),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, _ []string) error {
			if at != (runners.Moment{}) {
				return a.showContext(ctx, rt, s.ID(), at)
			}
			return a.showTranscript(ctx, rt, s, full)
		}),
	}
	cmd.Flags().BoolVar(&full, "full", false, "print reasoning and summaries, and arguments and results whole")
	declareMoment(cmd.Flags(), &at, "print the context at")
	return cmd
}

func (a *app) showTranscript(ctx context.Context, rt *runners.Runtime, s *client.Session, full bool) error {
	var passes []projections.Pass
	summary, messages, err := querySession(ctx, a, rt, s, func(db *store.DB, id events.SessionID) (_ []projections.Message, err error) {
		if passes, err = db.Passes(id); err != nil {
			return nil, err
		}
		return db.Messages(id)
	})
	if err != nil {
		return err
	}
	below, err := a.treeOf(ctx, rt, summary, messages)
	if err != nil {
		return err
	}
	if a.json {
		a.out.JSON(struct {
			report.Run
			Messages    []projections.Message `json:"messages"`
			Compactions []projections.Pass    `json:"compactions"`
			Phases      []events.Text         `json:"phases,omitempty"`
			Log         []events.Text         `json:"log,omitempty"`
			Children    []timeline.Child      `json:"children,omitempty"`
		}{report.Of(summary), withContent(messages), append([]projections.Pass{}, passes...), below.Phases, below.Log, below.Children()})
		return damaged(summary, true)
	}
	a.printSummary(summary)
	a.printTree(summary, below)
	a.out.Transcript(messages, passes, full)
	a.noteEmptied(summary)
	a.noteWaiting(ctx, rt, summary)
	// A session that sleeps has no runner by design.
	needsRunner := summary.Status == events.StatusRunning && len(summary.Waits) == 0
	if needsRunner && summary.Damage == "" && summary.Lack == "" && hasNoRunner(ctx, rt, s.ID(), below) {
		a.warn("no runner" + onHost(summary) + " is working on this session: `spool resume " + string(cmp.Or(summary.Root, s.ID())) + "` runs it here")
	}
	return damaged(summary, false)
}

// hasNoRunner reports whether no runner has a session or any below it. A parent that waits has none itself.
func hasNoRunner(ctx context.Context, rt *runners.Runtime, id events.SessionID, below *timeline.Tree) bool {
	return rt.Store().Ping(ctx, id) == stream.Silent && (below == nil || !slices.ContainsFunc(below.Members, func(m *timeline.Member) bool {
		return m.Live() && !hasNoRunner(ctx, rt, m.Session, m.Below)
	}))
}

func (a *app) showContext(ctx context.Context, rt *runners.Runtime, id events.SessionID, at runners.Moment) error {
	summary, req, err := rt.View(ctx, id, at)
	if err != nil {
		return err
	}
	if a.json {
		a.out.JSON(struct {
			projections.Summary
			Tools    []events.ToolSpec     `json:"tools"`
			System   events.Text           `json:"system"`
			Dynamic  events.Text           `json:"dynamic"`
			Memory   events.Text           `json:"memory"`
			Messages []projections.Message `json:"messages"`
		}{summary, append([]events.ToolSpec{}, req.Tools...), req.System, req.Dynamic, req.Memory, withContent(req.Messages)})
		return nil
	}
	a.printSummary(summary)
	a.printField("as of", fmt.Sprintf("event %d", summary.Events))
	a.out.Context(req)
	return nil
}

// withContent returns a copy in which replies have their text as content, as other messages do.
func withContent(messages []projections.Message) []projections.Message {
	messages = append([]projections.Message{}, messages...)
	for i, m := range messages {
		if m.Role == projections.RoleAssistant {
			messages[i].Content = m.Blocks.Text()
		}
	}
	return messages
}

func (a *app) printField(name, value string) {
	a.out.Print(screen.Dim, name+strings.Repeat(" ", 11-len(name)))
	a.out.Print(screen.Plain, screen.Clip(value, maxErrorLength))
	a.out.EndLine()
}

func (a *app) printSummary(s projections.Summary) {
	a.printField("session", string(s.Session))
	a.printField("status", screen.RunStatus(s))
	if s.Lack != "" && !s.Status.Ended() {
		a.printField("waits", string(s.Lack))
	}
	if s.Retry != nil {
		a.printField("waits", screen.Retry(*s.Retry))
	}
	if s.Erased {
		a.printField("erased", "its content has been removed")
	}
	if s.Held {
		a.printField("held", "it cannot be removed")
	}
	if s.Error != nil {
		a.printField("error", string(s.Error.Message))
	}
	for _, approval := range s.Approvals {
		a.printField("approval", fmt.Sprintf("%s (%s): %s", approval.ID, approval.Rule, timeline.CallTitle(approval.Tool, approval.Arguments)))
	}
	for _, wait := range s.Waits {
		a.printField(string(wait.Kind), fmt.Sprintf("%s: %s %s", wait.ID, wait.Tool, timeline.DescribeWait(wait.WaitStarted)))
	}
	if s.Fork != nil {
		a.printField("fork of", fmt.Sprintf("%s, at event %d", s.Fork.Session, s.Fork.Seq))
	}
	for _, field := range [][2]string{
		{"child of", string(s.Parent)}, {"thread of", string(s.Thread)}, {"label", string(s.Label)}, {"agent", s.Agent}, {"labels", labelsOf(s)},
	} {
		if field[1] != "" {
			a.printField(field[0], field[1])
		}
	}
	a.printField("model", cmp.Or(string(s.Model), "none")+", mode "+string(s.Mode))
	if s.Portable {
		a.printField("workspace", "portable, launched from "+cmp.Or(string(s.Workspace), "no directory"))
	} else {
		a.printField("workspace", string(s.Workspace))
	}
	if s.Host != "" {
		a.printField("host", s.Host)
	}
	for _, w := range s.Worktrees {
		a.printField("worktree", fmt.Sprintf("%s, on branch %s", w.Dir, w.Branch))
	}
	if s.Kind.RunsScript() {
		a.printField("workflow", strings.TrimPrefix(s.Title, "workflow "))
		a.printField("usage", screen.Agents(s)+"; "+screen.Spend(s.Usage, s.CostUSD))
		return
	}
	a.printField("usage", screen.Count(s.Turns, "turn")+"; "+screen.Spend(s.Usage, s.CostUSD))
	if s.ContextWindow > 0 {
		a.printField("context", fmt.Sprintf("%d tokens, of a window of %d", s.ContextTokens, s.ContextWindow))
	} else {
		a.printField("context", fmt.Sprintf("%d tokens; the window is not known", s.ContextTokens))
	}
}
