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

// person returns the keyboard, and reports whether somebody there can see a question and answer it.
func (a *app) person() (keyboard.Keyboard, bool) {
	keys, isTerminal := keyboard.Open(os.Stdin)
	return keys, isTerminal && a.progress.Terminal && !a.json
}

// asker returns what asks for approvals in place, or nil if no person is there.
func (a *app) asker(rt *runners.Runtime) func(context.Context, projections.Approval) (client.Answer, error) {
	keys, present := a.person()
	if !present {
		return nil
	}
	return func(ctx context.Context, approval projections.Approval) (client.Answer, error) {
		defer a.pacer.Ended()
		if q := questionOf(ctx, rt, approval); q.Root != "" {
			a.progress.Line(screen.Bold, "%s asks:", q.who())
		}
		given, err := a.ask(ctx, keys, approval)
		a.keepRules(ctx, rt, rt.Session(approval.Session), given.Always)
		return given, err
	}
}

func (a *app) ask(ctx context.Context, keys keyboard.Keyboard, approval projections.Approval) (client.Answer, error) {
	rows := a.progress.Question(approval.ApprovalRequested)
	rows += a.progress.Unseen(approval.Messages)
	if rows > screenful {
		a.progress.Line(screen.Yellow, "That is %d rows: scroll up to read them all.", rows)
	}
	if len(approval.Always) > 0 {
		a.progress.Line(screen.Dim, "Always saves for this project: %s", screen.Rules(approval.Always))
	}
	if err := a.dropTypedAhead(ctx, keys); err != nil {
		return client.Answer{}, err
	}
	for {
		line, err := a.readLine(ctx, keys, "Allow? "+answer.Choices(approval)+": ")
		if err != nil {
			return client.Answer{}, err
		}
		if given, ok := answer.Read(line, approval); ok {
			return given, nil
		}
	}
}

// dropTypedAhead also drops what is typed just after the last question has ended, which was meant for that one.
func (a *app) dropTypedAhead(ctx context.Context, keys keyboard.Keyboard) error {
	if err := a.pacer.Wait(ctx); err != nil {
		return err
	}
	return keys.Clear()
}

func (a *app) readLine(ctx context.Context, keys keyboard.Keyboard, prompt string) (string, error) {
	a.progress.Print(screen.Bold, prompt)
	line, err := keys.Line(ctx)
	if err != nil {
		a.progress.EndLine()
		return "", err
	}
	a.progress.Entered()
	return line, nil
}
