package chat

import (
	"context"
	"io"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
)

// keyboardTest is a chat on a real store with no runner, whose keys the test presses.
type keyboardTest struct {
	*testing.T
	model *model
	chat  *chat
}

func newKeyboardTest(t *testing.T) keyboardTest {
	t.Parallel()
	rt, err := runners.Open(t.Context(), runners.Config{Data: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(rt.Close)
	out := screen.New(io.Discard)
	task := runners.Task{Session: "s", Settings: events.Settings{Model: "openai/scripted"}}
	c := &chat{Config: Config{Runtime: rt, Task: task}, session: rt.Session("s"), pool: task.Session.OwnPool()}
	c.view = newView(out, &plain{out: io.Discard}, task.Settings)
	return keyboardTest{t, newModel(out, make(chan work, 1)), c}
}

func (k keyboardTest) types(text string) {
	for _, r := range text {
		k.model.Update(tea.KeyPressMsg{Code: r, Text: string(r)})
	}
}

// enter presses Enter, and returns the function that does the work which that has queued.
func (k keyboardTest) enter() (finish func(context.Context)) {
	_, outcome := k.model.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	return func(ctx context.Context) {
		_ = (<-k.model.work)(ctx, k.chat) // the outcome carries the error
		if outcome != nil {
			k.model.Update(outcome())
		}
	}
}

func (k keyboardTest) hasSent(want ...events.Text) {
	k.Helper()
	letters, err := k.chat.Runtime.Store().Inbox(k.Context(), "s", 0)
	if err != nil {
		k.Fatal(err)
	}
	var got []events.Text
	for _, letter := range letters {
		got = append(got, letter.Command.Text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		k.Errorf("the prompts (-want +got):\n%s", diff)
	}
}

func (k keyboardTest) editorHolds(want string) {
	k.Helper()
	if got := k.model.editor.area.Value(); got != want {
		k.Errorf("the editor holds %q, want %q", got, want)
	}
}

func TestAPromptThatFailedComesBackAndIsStoredOnce(t *testing.T) {
	k := newKeyboardTest(t)
	k.types("first")
	finish := k.enter()
	k.types("second")
	ended, end := context.WithCancel(t.Context())
	end()
	finish(ended)
	k.editorHolds("first\nsecond")

	// The send that seemed to fail has arrived after all.
	late := k.chat.Task
	late.Prompt, late.IdempotencyKey = "first", k.chat.doubtful.key
	if _, err := k.chat.Runtime.Submit(t.Context(), late, k.chat.pool); err != nil {
		t.Fatal(err)
	}
	k.enter()(t.Context())
	k.types("second")
	k.enter()(t.Context())
	k.hasSent("first", "second", "second")
}

func TestAPromptThatFindsTheQueueFullStays(t *testing.T) {
	k := newKeyboardTest(t)
	k.types("first")
	k.enter()
	k.types("second")
	k.enter()
	k.editorHolds("second")
}

func TestAnEditToARecalledPromptIsKept(t *testing.T) {
	k := newKeyboardTest(t)
	k.model.Update(earlier{"old"})
	k.model.Update(tea.KeyPressMsg{Code: tea.KeyUp})
	k.types(" and more")
	k.model.Update(tea.KeyPressMsg{Code: tea.KeyDown})
	k.model.Update(tea.KeyPressMsg{Code: tea.KeyUp})
	k.editorHolds("old and more")
}

func TestALineBegunBeforeAQuestionDoesNotAnswerIt(t *testing.T) {
	k := newKeyboardTest(t)
	question := status{Summary: projections.Summary{Approvals: []projections.Approval{{ApprovalRequested: events.ApprovalRequested{ID: "a1"}}}}}
	k.types("no, use ")
	k.model.Update(question)
	k.types("make")
	k.enter()(t.Context())
	k.hasSent("no, use make")
}
