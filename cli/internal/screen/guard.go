package screen

import (
	"fmt"
	"strings"

	"github.com/spool-runtime/spool/events"
)

const (
	// hookDenies is the exit status with which a hook before a tool says no.
	hookDenies = 2
	// commandWidth is how much of a hook's command, or of a rule, names it.
	commandWidth = 80
)

// because names the rule behind a decision, if there is one.
func because(rule events.Text) string {
	if rule == "" {
		return ""
	}
	return " (" + Clip(string(rule), commandWidth) + ")"
}

func describeAnswer(answer events.ApprovalDecided, actor events.Actor) string {
	text := fmt.Sprintf("%s %s by %s", answer.ID, answer.Decision, actor)
	if answer.Reason != "" {
		text += ": " + string(answer.Reason)
	}
	return text
}

func describeHooks(data events.HookFinished) string {
	var ends []string
	for _, run := range data.Runs {
		ends = append(ends, describeHook(run))
	}
	if data.Cut {
		ends = append(ends, "cut short")
	}
	return fmt.Sprintf("%s: %s", data.On, strings.Join(ends, "; "))
}

func describeHook(run events.HookResult) string {
	if run.Exit < 0 {
		return "`" + Clip(run.Command, commandWidth) + "` did not finish"
	}
	return fmt.Sprintf("`%s` exited with %d", Clip(run.Command, commandWidth), run.Exit)
}

// HookFailures describes the hooks that went wrong. One that denies a call has done its job.
func HookFailures(data events.HookFinished) (failures []string) {
	for _, run := range data.Runs {
		if run.Exit != 0 && (run.Exit != hookDenies || data.On != events.OnBeforeTool) {
			text := fmt.Sprintf("the %s hook %s: %s", data.On, describeHook(run), strings.TrimSpace(string(run.Output)))
			failures = append(failures, strings.TrimSuffix(text, ": "))
		}
	}
	if data.Cut {
		failures = append(failures, fmt.Sprintf("a %s hook was cut short, and is not run again", data.On))
	}
	return failures
}
