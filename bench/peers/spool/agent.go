package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spool-runtime/spool/bench/peers/internal/workload"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/tools"
)

const scripted events.ModelRef = "bench/scripted"

type arguments struct {
	Turn int `json:"turn"`
}

// open keeps the store in the directory "store".
func open(ctx context.Context, steps *workload.Steps) (*runners.Runtime, error) {
	work := tools.New(tools.Spec{Name: "work"}, func(_ context.Context, call tools.Call, args arguments) (string, error) {
		return steps.Tool(string(call.Session), args.Turn), nil
	})
	answer := model.Func(func(_ context.Context, req model.Request, _ func(model.Delta)) (model.Reply, error) {
		return reply(steps, req)
	})
	return runners.Open(ctx, runners.Config{
		Data: "store", Models: map[events.ModelRef]model.Model{scripted: answer}, Tools: []tools.Tool{work},
	})
}

// serve does the jobs of the standard input.
func serve(ctx context.Context, rt *runners.Runtime, steps *workload.Steps) error {
	return steps.Serve(os.Stdin, os.Stdout, func(s workload.Session) (string, error) {
		summary, err := rt.Run(ctx, runners.Task{
			Session:  events.SessionID(s.ID),
			Prompt:   fmt.Sprintln(s.ID, s.Turns),
			Settings: events.Settings{Model: scripted, Mode: events.ModeAuto, MaxTurns: s.Turns + 1},
		})
		if err == nil && summary.Status != events.StatusCompleted {
			err = fmt.Errorf("session %s ended as %s: %w", s.ID, summary.Status, summary.Error)
		}
		return string(summary.Result), err
	})
}

// reply calls the tool on each turn. A run ends with a reply that calls nothing, so one more gives the answer.
func reply(steps *workload.Steps, req model.Request) (model.Reply, error) {
	var s workload.Session
	if _, err := fmt.Sscan(string(req.Messages[0].Content), &s.ID, &s.Turns); err != nil {
		return model.Reply{}, err
	}
	usage := events.Usage{InputTokens: int64(req.Turn) * (workload.ReplySize + workload.ResultSize) / 4, OutputTokens: workload.ReplySize / 4}
	if req.Turn <= s.Turns {
		return model.Reply{Usage: usage, Blocks: events.Blocks{
			{Kind: events.BlockText, Text: events.Text(steps.Model(s.ID, req.Turn))},
			{Kind: events.BlockCall, ID: "c", Tool: "work", Arguments: events.JSON(fmt.Sprintf(`{"turn":%d}`, req.Turn))},
		}}, nil
	}
	var transcript []string
	for _, m := range req.Messages[1:] {
		if m.Role == projections.RoleAssistant {
			transcript = append(transcript, string(m.Blocks[0].Text))
		} else {
			transcript = append(transcript, string(m.Content))
		}
	}
	return model.Reply{Usage: usage, Blocks: events.Blocks{{Kind: events.BlockText, Text: events.Text(workload.Digest(transcript))}}}, nil
}
