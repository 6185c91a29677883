package answer

import (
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
