package cli

import (
	"context"
	"os"

	"github.com/spool-runtime/spool/cli/internal/answer"
	"github.com/spool-runtime/spool/cli/internal/keyboard"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

// screenful is the most rows that are sure to be in view above a question.
const screenful = 18

// asker returns what asks for approvals in place, or nil if no person is there.
func (a *app) asker(rt *runners.Runtime) func(context.Context, projections.Approval) (client.Answer, error) {
	keys, isTerminal := keyboard.Open(os.Stdin)
	if !isTerminal || !a.progress.Terminal || a.json {
		return nil
	}
	var pacer answer.Pacer
	return func(ctx context.Context, approval projections.Approval) (client.Answer, error) {
		defer pacer.Ended()
		if q := questionOf(ctx, rt, approval); q.Root != "" {
			a.progress.Line(screen.Bold, "%s asks:", q.who())
		}
		given, err := a.ask(ctx, keys, &pacer, approval)
		a.keepRules(ctx, rt, rt.Session(approval.Session), given.Always)
		return given, err
	}
}

func (a *app) ask(ctx context.Context, keys keyboard.Keyboard, pacer *answer.Pacer, approval projections.Approval) (client.Answer, error) {
	rows := a.progress.Question(approval.ApprovalRequested)
	rows += a.progress.Unseen(approval.Messages)
	if rows > screenful {
		a.progress.Line(screen.Yellow, "That is %d rows: scroll up to read them all.", rows)
	}
	if len(approval.Always) > 0 {
		a.progress.Line(screen.Dim, "Always saves for this project: %s", screen.Rules(approval.Always))
	}
	// What is typed just after the last question has ended was meant for that one.
	if err := pacer.Wait(ctx); err != nil {
		return client.Answer{}, err
	}
	if err := keys.Clear(); err != nil {
		return client.Answer{}, err
	}
	for {
		a.progress.Print(screen.Bold, "Allow? "+answer.Choices(approval)+": ")
		line, err := keys.Line(ctx)
		if err != nil {
			a.progress.EndLine()
			return client.Answer{}, err
		}
		a.progress.Entered()
		if given, ok := answer.Read(line, approval); ok {
			return given, nil
		}
	}
}
