package screen

import (
	"fmt"
	"strings"

	"github.com/spool-runtime/spool/events"
)

const (
	// commandWidth is how much of a hook's command, or of a rule, names it.
	commandWidth = 80
	// maxBlocked and blockedWidth hold all the notes of one call, and bound a command that imitates them.
	maxBlocked, blockedWidth = 4, 400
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
	if data.Arguments != "" {
		ends = append(ends, "changed the call to "+Arguments(data.Arguments))
	}
	return fmt.Sprintf("%s: %s", data.On, strings.Join(ends, "; "))
}

func describeHook(run events.HookResult) string {
	if run.Exit < 0 {
		return "`" + Clip(run.Command, commandWidth) + "` did not finish"
	}
	if run.Exit == 0 && run.Decision != "" {
		return fmt.Sprintf("`%s` said %s", Clip(run.Command, commandWidth), run.Decision)
	}
	return fmt.Sprintf("`%s` exited with %d", Clip(run.Command, commandWidth), run.Exit)
}

// splitBlocked takes the sandbox's notes of blocked connections out of a command's output.
func splitBlocked(data events.ToolFinished) (lines, blocked []string) {
	ofCommand := strings.HasPrefix(data.Tool, "shell")
	for line := range strings.SplitSeq(strings.TrimSpace(string(data.Output)), "\n") {
		if ofCommand && strings.HasPrefix(line, "[The connection ") && strings.HasSuffix(line, "]") && len(blocked) < maxBlocked {
			blocked = append(blocked, line[1:len(line)-1])
		} else {
			lines = append(lines, line)
		}
	}
	return lines, blocked
}

// HookFailures describes the hooks that went wrong, and passes on what they tell the user. One that refuses something has done its job.
func HookFailures(data events.HookFinished) (failures []string) {
	for _, run := range data.Runs {
		if run.Notice != "" {
			failures = append(failures, fmt.Sprintf("a %s hook says: %s", data.On, run.Notice))
		}
		if refused := run.Exit == events.HookDenies && (run.Decision != "" || data.On == events.OnBeforeTool); run.Exit != 0 && !refused {
			text := fmt.Sprintf("the %s hook %s: %s", data.On, describeHook(run), strings.TrimSpace(string(run.Output)))
			failures = append(failures, strings.TrimSuffix(text, ": "))
		}
	}
	if data.Cut && data.On != events.OnBeforePrompt {
		failures = append(failures, fmt.Sprintf("a %s hook was cut short, and is not run again", data.On))
	}
	return failures
}
