package acp

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

func TestAQuestionStartsWithTheMessagesThatWaitBehindIt(t *testing.T) {
	t.Parallel()
	approval := projections.Approval{
		ApprovalRequested: events.ApprovalRequested{Tool: "shell", Arguments: `{"command": "refund 42"}`, Rule: "mode ask"},
		Messages:          []events.UnseenMessage{{Text: "Stop, do not refund"}},
	}
	shown, err := json.Marshal(new(updateBuilder).question("call", approval))
	if err != nil {
		t.Fatal(err)
	}
	before, _, _ := strings.Cut(string(shown), "needs approval")
	if !strings.Contains(before, "Stop, do not refund") {
		t.Errorf("the editor gets %s", shown)
	}
}
