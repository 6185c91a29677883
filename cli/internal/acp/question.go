package acp

import (
	"context"
	"errors"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/spool-runtime/spool/cli/internal/answer"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

var errNoAnswer = errors.New("the editor gave no answer")

// elicit puts a question in a form, if the editor has forms. Any text is an answer, so the options are only named.
func (a *agent) elicit(ctx context.Context, s *session, question projections.Wait) (string, error) {
	if !a.hasForms.Load() {
		return "", errNoAnswer
	}
	const field = "answer"
	<-a.connected
	reply, err := a.conn.CreateElicitation(ctx, sdk.CreateElicitationRequest{Form: &sdk.CreateElicitationForm{
		Message: wording(question, s), Session: &sdk.ElicitationSessionScope{SessionId: sdk.SessionId(s.id)},
		RequestedSchema: sdk.ElicitationSchema{
			Type: "object", Required: []string{field},
			Properties: map[string]sdk.ElicitationPropertySchema{field: {String: &sdk.ElicitationPropertySchemaString{Title: new("Answer")}}},
		},
	}})
	if a.present.Err() != nil {
		return "", runners.ErrLeft
	}
	if err != nil || reply.Accept == nil {
		return "", errNoAnswer
	}
	text := reply.Accept.Content[field].String
	if text == nil || strings.TrimSpace(string(*text)) == "" {
		return "", errNoAnswer
	}
	return answer.Choose(string(*text), question), nil
}

func wording(question projections.Wait, s *session) string {
	var text strings.Builder
	screen.New(&text).Inquiry(question, s.id)
	return text.String()
}

// showQuestion ends a turn with a question that no form has answered, for the next prompt to answer.
func (a *agent) showQuestion(s *session, summary projections.Summary) {
	s.shown = nil
	if open := summary.Questions(); len(open) > 0 {
		s.shown = &open[0]
		a.update(s.id, sdk.UpdateAgentMessageText("\n\n"+fence(wording(open[0], s))+"\n\nYour next message is the answer."))
	}
}

// runOrAnswer takes the prompt as the answer to the question that the editor was shown, if that is still open.
func (a *agent) runOrAnswer(ctx context.Context, s *session, task runners.Task) (projections.Summary, error) {
	if s.shown == nil {
		return a.Runtime.Run(ctx, task)
	}
	session := a.Runtime.Session(s.id)
	summary, err := session.Summary(ctx)
	if err != nil {
		return summary, err
	}
	if !slices.ContainsFunc(summary.Questions(), func(open projections.Wait) bool { return open.ID == s.shown.ID }) {
		return a.Runtime.Run(ctx, task)
	}
	if len(task.Attachments) > 0 {
		return summary, events.Invalidf("an answer is only text: send it without the attachment, or name the file")
	}
	if _, err := session.Respond(ctx, client.Response{Question: s.shown.ID, Text: answer.Choose(task.Prompt, *s.shown)}, client.Route{}); err != nil {
		return summary, err
	}
	task.Prompt = ""
	return a.Runtime.Resume(ctx, task)
}
