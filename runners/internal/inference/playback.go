package inference

import (
	"context"
	"fmt"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/recording"
	"github.com/spool-runtime/spool/runners/model"
)

// Playback stands in for the model, the tools and the user. It keeps no
// position of its own: the log says which turn is next, so it resumes as any model does.
type Playback struct {
	file string
	*recording.Recording
}

func loadPlayback(ref events.ModelRef) (model.Model, error) {
	rec, err := recording.Load(ref.Name())
	if err != nil {
		return nil, err
	}
	return &Playback{file: ref.Name(), Recording: rec}, nil
}

// OwnPrompt returns the prompt that a model brings with it, or "".
func OwnPrompt(m model.Model) events.Text {
	if p, ok := m.(*Playback); ok {
		return p.Turns[0].Inputs[0]
	}
	return ""
}

// Prompt returns the system prompt and the tools of the recording.
func (p *Playback) Prompt() events.PromptBuilt {
	return events.PromptBuilt{System: p.System, Tools: p.Tools}
}

// Inputs returns the user's messages before a turn, less the prompt that started the run.
func (p *Playback) Inputs(turn int) []events.Payload {
	if turn >= len(p.Turns) {
		return nil
	}
	texts := p.Turns[turn].Inputs
	if turn == 0 {
		texts = texts[1:]
	}
	var messages []events.Payload
	for _, text := range texts {
		messages = append(messages, events.UserMessage{Text: text})
	}
	return messages
}

// Generate plays the recording from the start of the session.
func (p *Playback) Generate(ctx context.Context, req model.Request, emit func(model.Delta)) (model.Reply, error) {
	return p.at(req.Turn-1).Generate(ctx, req, emit)
}

// at returns the model of one turn, from 0.
func (p *Playback) at(turn int) model.Model {
	return model.Func(func(_ context.Context, _ model.Request, emit func(model.Delta)) (model.Reply, error) {
		if turn >= len(p.Turns) {
			return model.Reply{}, fmt.Errorf("%s has no more replies: go on with a live --model", p.file)
		}
		reply := p.Turns[turn].Reply
		emit(model.Delta{Kind: events.BlockText, Text: string(reply.Blocks.Text())})
		last, calls := turn == len(p.Turns)-1, len(reply.Blocks.Calls())
		switch {
		case last && calls == 0 && !reply.Stop.Whole(): // it is no answer here either
		case last:
			reply.Stop = events.StopLast
		case calls == 0:
			reply.Stop = events.StopPause
		default: // the recording has the calls' results
			reply.Stop = events.StopEnd
		}
		return reply, nil
	})
}

// Receipts returns the recorded results of some calls of the latest reply. p is nil once the session has another model.
func (p *Playback) Receipts(s *projections.State, indexes []int) []events.Payload {
	var results []recording.Result
	if p != nil && s.ModelTurns > 0 && s.ModelTurns <= len(p.Turns) {
		results = p.Turns[s.ModelTurns-1].Results
	}
	var receipts []events.Payload
	for _, i := range indexes {
		result := recording.Result{Outcome: events.OutcomeError, Output: "Not run: this call is from a recording that has changed, or is no longer played."}
		if i < len(results) {
			result = results[i]
		}
		receipts = append(receipts, events.ToolFinished{Call: i, Tool: s.Reply.Calls[i].Tool, Outcome: result.Outcome, Output: result.Output})
	}
	return receipts
}
