package answer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/client"
)

// Choices names what [Read] takes for an approval.
func Choices(approval projections.Approval) string {
	if len(approval.Always) > 0 {
		return "[y]es, [n]o [REASON], [a]lways"
	}
	return "[y]es, [n]o [REASON]"
}

// Read takes nothing doubtful, such as an empty line or "yes, but", for an answer.
func Read(line string, approval projections.Approval) (answer client.Answer, ok bool) {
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

// Bare reports whether a line is an answer and nothing else, so that it would mean nothing as a message.
func Bare(line string) bool {
	given, ok := Read(line, projections.Approval{ApprovalRequested: events.ApprovalRequested{Always: []events.Rule{"any"}}})
	return ok && given.Reason == ""
}

// Choose returns the option that a line names by its number, or else the line. Where an option is a number itself, none is named so.
func Choose(line string, question projections.Wait) string {
	isNumber := func(option events.Text) bool {
		_, err := strconv.Atoi(string(option))
		return err == nil
	}
	n, err := strconv.Atoi(strings.TrimSpace(line))
	if err != nil || n < 1 || n > len(question.Options) || slices.ContainsFunc(question.Options, isNumber) {
		return line
	}
	return string(question.Options[n-1])
}
