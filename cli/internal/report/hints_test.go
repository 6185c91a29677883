package report

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/client"
)

func TestAHintBecomesACommandWhereThereIsOne(t *testing.T) {
	closed := &client.Error{Code: client.CodeApprovalNotOpen, Session: "ID-7", Err: events.Invalidf("approval a1 is not known"), Hint: "look"}
	waiting := &client.Error{Code: client.CodeNoRunner, Session: "s", Err: errors.New("the cancel is stored"), Hint: "start a runner"}
	var got []events.Failure
	for _, err := range []error{fmt.Errorf("job 3: %w", closed), waiting} {
		got = append(got, events.Failure{Code: CodeOf(err), Message: events.Text(MessageOf(err))})
	}
	want := []events.Failure{
		{Code: Invalid, Message: "job 3: approval a1 is not known: `spool approvals ID-7` lists those that wait"},
		{Code: Failed, Message: "the cancel is stored: start a runner"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
