// Package probe holds a short real conversation with a model, in a store of its own that it then removes.
// The conversation has each change after which a provider may refuse a session's requests.
package probe

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/tools"
)

const (
	session events.SessionID = "probe"
	// These keep it to a few cents, and to a wait that somebody will sit through.
	maxTurns, maxTokens = 4, 4096
	retryFor            = 20 * time.Second
)

// Step is how one part of the conversation went.
type Step struct {
	Name string
	// Failure says that Spool cannot work with the provider. Doubt says that the request was accepted, and the answer was wrong.
	Failure, Doubt string
}

// Run returns the steps up to the first that failed, and the session's summary. Of config it uses the providers and the profiles.
func Run(ctx context.Context, config runners.Config, settings events.Settings) ([]Step, projections.Summary, error) {
	dir, err := os.MkdirTemp("", "spool-probe-")
	if err != nil {
		return nil, projections.Summary{}, err
	}
	defer os.RemoveAll(dir)
	c := &conversation{code: rand.Text()[:6]}
	c.note.Store(new(string))
	c.rt, err = runners.Open(ctx, runners.Config{
		Data: dir, Providers: config.Providers, Profiles: config.Profiles, Secrets: config.Secrets, Tools: []tools.Tool{c.tool()},
		Memory: func(context.Context, events.SessionID, int, int) (string, error) { return *c.note.Load(), nil },
	})
	if err != nil {
		return nil, projections.Summary{}, err
	}
	defer c.rt.Close()
	c.settings = events.Settings{
		Model: settings.Model, Effort: settings.Effort, IdleTimeout: settings.IdleTimeout, RequestTimeout: settings.RequestTimeout,
		Mode: events.ModeAuto, Tools: "get_code", MaxTurns: maxTurns, MaxTokens: maxTokens, RetryFor: retryFor, KeepRecent: 2,
	}
	var steps []Step
	for _, take := range []func(context.Context) (Step, error){c.callTool, c.addNote, c.compact} {
		step, err := take(ctx)
		if err != nil {
			return steps, c.summary, err
		}
		steps = append(steps, step)
		if step.Failure != "" {
			break
		}
	}
	return steps, c.summary, nil
}

type conversation struct {
	rt       *runners.Runtime
	settings events.Settings
	summary  projections.Summary
	code     string
	called   atomic.Bool
	note     atomic.Pointer[string]
}

func (c *conversation) tool() tools.Tool {
	return tools.New(tools.Spec{Name: "get_code", Effect: tools.Read, Description: "Get today's code."},
		func(context.Context, tools.Call, struct{}) (string, error) {
			c.called.Store(true)
			return "The code is " + c.code + ".", nil
		})
}

// ask runs a prompt whose answer should have a word.
func (c *conversation) ask(ctx context.Context, name, prompt, word string) (step Step, err error) {
	step.Name = name
	c.summary, err = c.rt.Run(ctx, runners.Task{Session: session, Prompt: prompt, Settings: c.settings})
	switch {
	case err != nil:
	case c.summary.Stop == events.StopLength:
		step.Doubt = fmt.Sprintf("the provider took the request, but the model did not finish within the probe's %d tokens", maxTokens)
	case c.summary.Error != nil:
		step.Failure = string(c.summary.Error.Message)
	case !strings.Contains(strings.ToUpper(string(c.summary.Result)), strings.ToUpper(word)):
		step.Doubt = fmt.Sprintf("the provider took the request, but the model answered %.100q and not %s", c.summary.Result, word)
	}
	return step, err
}

func (c *conversation) callTool(ctx context.Context) (Step, error) {
	step, err := c.ask(ctx, "tool call", "Call the tool get_code, then tell me the code.", c.code)
	if step.Failure == "" && !c.called.Load() && c.summary.Stop.Whole() {
		step.Failure = fmt.Sprintf("the model answered %.100q and called no tool: choose a model that can, and check that its server has tool calling on", c.summary.Result)
	}
	return step, err
}

func (c *conversation) addNote(ctx context.Context) (Step, error) {
	c.note.Store(new("The colour of the day is violet."))
	return c.ask(ctx, "note", "What is the colour of the day? Answer in one word.", "violet")
}

func (c *conversation) compact(ctx context.Context) (Step, error) {
	if _, err := c.rt.Compact(ctx, runners.Task{Session: session}); err != nil {
		return Step{}, err
	}
	return c.ask(ctx, "compaction", "Once more: what is the colour of the day? Answer in one word.", "violet")
}
