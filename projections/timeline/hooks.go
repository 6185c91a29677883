package timeline

import (
	"fmt"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text/excerpt"
)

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
		return "`" + excerpt.Line(run.Command, maxCommand) + "` did not finish"
	}
	if run.Exit == 0 && run.Decision != "" {
		return fmt.Sprintf("`%s` said %s", excerpt.Line(run.Command, maxCommand), run.Decision)
	}
	return fmt.Sprintf("`%s` exited with %d", excerpt.Line(run.Command, maxCommand), run.Exit)
}

// hookFailures describes the hooks that went wrong, and passes on what they tell the user. One that refuses something has done its job.
func hookFailures(data events.HookFinished) (failures []string) {
	for _, run := range data.Runs {
		if run.Notice != "" {
			failures = append(failures, fmt.Sprintf("a %s hook says: %s", data.On, run.Notice))
		}
		refused := run.Exit == events.HookDenies && (run.Decision != "" || data.On == events.OnBeforeTool)
		if run.Exit != 0 && !refused {
			text := fmt.Sprintf("the %s hook %s: %s", data.On, describeHook(run), strings.TrimSpace(string(run.Output)))
			failures = append(failures, strings.TrimSuffix(text, ": "))
		}
	}
	if data.Cut && data.On != events.OnBeforePrompt {
		failures = append(failures, fmt.Sprintf("a %s hook was cut short, and is not run again", data.On))
	}
	return failures
}
