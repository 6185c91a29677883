package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spool-runtime/spool/cli/internal/keyboard"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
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
	return func(ctx context.Context, approval projections.Approval) (client.Answer, error) {
		if q := questionOf(ctx, rt, approval); q.Root != "" {
			a.progress.Line(screen.Bold, "%s asks:", q.who())
		}
		answer, err := a.ask(ctx, keys, approval)
		if len(answer.Always) > 0 {
			if err := a.saveRules(ctx, rt, rt.Session(approval.Session), answer.Always); err != nil {
				a.warn(err.Error())
			}
		}
		return answer, err
	}
}

func (a *app) ask(ctx context.Context, keys keyboard.Keyboard, approval projections.Approval) (client.Answer, error) {
	if err := keys.Clear(); err != nil {
		return client.Answer{}, err
	}
	if rows := a.progress.Question(approval.ApprovalRequested); rows > screenful {
		a.progress.Line(screen.Yellow, "That is %d rows: scroll up to read them all.", rows)
	}
	choices := "[y]es, [n]o [REASON]"
	if len(approval.Always) > 0 {
		choices += ", [a]lways"
		a.progress.Line(screen.Dim, "Always saves for this project: %s", screen.Rules(approval.Always))
	}
	for {
		a.progress.Print(screen.Bold, "Allow? "+choices+": ")
		line, err := keys.Line(ctx)
		if err != nil {
			a.progress.EndLine()
			return client.Answer{}, err
		}
		a.progress.Entered()
		if answer, ok := readAnswer(line, approval); ok {
			return answer, nil
		}
	}
}

// readAnswer takes nothing doubtful, such as an empty line or "yes, but", for an answer.
func readAnswer(line string, approval projections.Approval) (answer client.Answer, ok bool) {
	word, reason, _ := strings.Cut(line, " ")
	answer.ID, answer.Decision = approval.ID, events.Approved
	switch strings.ToLower(strings.TrimRight(word, ",.:")) {
	case "y", "yes":
		return answer, reason == ""
	case "a", "always":
		answer.Always = approval.Always
		return answer, reason == "" && len(answer.Always) > 0
	case "n", "no":
		answer.Decision, answer.Reason = events.Denied, events.Text(strings.TrimSpace(reason))
		return answer, true
	default:
		return answer, false
	}
}
