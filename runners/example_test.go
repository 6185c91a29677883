package runners_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/tools"
)

// A program with a tool of its own. The model here is scripted; with
// ANTHROPIC_API_KEY set, name "anthropic/claude-sonnet-5-6" and leave Models out.
func Example() {
	type order struct {
		ID string `json:"id" jsonschema:"the order's number"`
	}
	// The default effect is Once: after a crash the refund is never sent again.
	refund := tools.New(tools.Spec{Name: "refund", Description: "Refund an order."},
		func(_ context.Context, call tools.Call, o order) (string, error) {
			return fmt.Sprintf("order %s is refunded, as operation %s", o.ID, call.Operation), nil
		})

	ctx := context.Background()
	data, _ := os.MkdirTemp("", "spool")
	rt, err := runners.Open(ctx, runners.Config{
		Data: data, Tools: []tools.Tool{refund},
		Models: map[events.ModelRef]model.Model{"my/scripted": model.Func(clerk)},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(data)
	defer rt.Close()

	summary, err := rt.Run(ctx, runners.Task{
		Session: "ticket-7", Prompt: "Refund order 42.",
		Settings: events.Settings{Model: "my/scripted", Mode: events.ModeAuto},
		Observer: client.Observer{Event: func(e events.Event) { fmt.Println(e.Seq, e.Type()) }},
	})
	fmt.Println(summary.Status, summary.Result, err)

	// Output:
	// 1 session.started
	// 2 message.user
	// 3 session.claimed
	// 4 prompt.built
	// 5 model.requested
	// 6 message.assistant
	// 7 tool.started
	// 8 tool.finished
	// 9 model.requested
	// 10 message.assistant
	// 11 run.finished
	// 12 session.released
	// completed Done: order 42 is refunded, as operation ticket-7.1.1.0 <nil>
}

// clerk is a scripted model: it calls the tool, then repeats the result.
func clerk(_ context.Context, req model.Request, _ func(model.Delta)) (model.Reply, error) {
	if req.Turn == 1 {
		return model.Reply{Blocks: events.Blocks{{Kind: events.BlockCall, Tool: "refund", Arguments: `{"id":"42"}`}}}, nil
	}
	return model.Reply{Blocks: events.Blocks{{Kind: events.BlockText, Text: "Done: " + req.Messages[len(req.Messages)-1].Content}}}, nil
}
