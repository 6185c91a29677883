package runners_test

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func unseen(a projections.Approval) (texts []events.Text) {
	for _, m := range a.Messages {
		texts = append(texts, m.Text)
	}
	return texts
}

func TestAQuestionIsAskedAgainWithAMessageThatArrives(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	var shown [][]events.Text
	task := asking("s", t.TempDir(), write("refund", "42"))
	task.Ask = func(ctx context.Context, a projections.Approval) (client.Answer, error) {
		shown = append(shown, unseen(a))
		if len(shown) > 1 {
			return answer(a, events.Denied, ""), nil
		}
		must(p.Session("s").Send(w.ctx, "Stop, do not refund", client.Options{}))
		<-ctx.Done()
		return answer(a, events.Approved, ""), nil // an answer to the question as it was must not count
	}
	must(p.Run(w.ctx, task))
	p.wantOutcomes("s", "[refused]")
	if diff := cmp.Diff([][]events.Text{nil, {"Stop, do not refund"}}, shown); diff != "" {
		t.Error(diff)
	}
}

func TestAChildsApprovalHasTheMessagesToItAndToItsParent(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	p.serve(runners.ServeOptions{})
	must(p.Submit(w.ctx, asking("s", t.TempDir(), delegate(write("refund", "42"))), ""))
	open := awaited(t, p.wait("s"))
	must(p.Session(open.Session).Send(w.ctx, "to the child", client.Options{}))
	must(p.Session("s").Send(w.ctx, "to the parent", client.Options{}))
	w.eventually("both messages", func() bool {
		approvals := must(p.Session("s").Summary(w.ctx)).Approvals
		return len(approvals) == 1 && cmp.Equal(unseen(approvals[0]), []events.Text{"to the child", "to the parent"})
	})
}
