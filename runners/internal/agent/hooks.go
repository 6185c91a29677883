package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/excerpt"
	"github.com/spool-runtime/spool/runners/internal/plainjson"
	"github.com/spool-runtime/spool/sandbox"
)

// maxHookOutput is how much of each of a hook's two outputs is kept.
const maxHookOutput = 8 << 10

// hooksFor returns the hooks of an occasion, in order. tool is "" unless the occasion has one.
func hooksFor(s *projections.State, on events.Occasion, tool string) []events.Hook {
	var found []events.Hook
	for _, hook := range s.Settings.Hooks {
		if hook.On == on && hook.Tools.Allows(tool) && s.Settings.Model.Provider() != events.RecordedProvider {
			found = append(found, hook)
		}
	}
	return found
}

// denies fails closed: a check that timed out or was not found has not passed.
func denies(r events.HookResult) bool {
	const deny, notExecutable, notFound = 2, 126, 127
	return r.Exit == deny || r.Exit < 0 || r.Exit == notExecutable || r.Exit == notFound
}

// interpose puts the hooks that precede a compaction, or the end of a run, before a plan that has one.
func interpose(s *projections.State, plan Plan) Plan {
	for _, data := range plan.Record {
		var intent events.HookStarted
		switch data := data.(type) {
		case events.CompactionCompleted:
			intent.On = events.OnBeforeCompaction
		case events.ModelRequested:
			if data.Verify != nil {
				intent.On = events.OnBeforeCompaction
			}
		case events.RunFinished:
			intent = events.HookStarted{On: events.OnRunEnd, Status: data.Status}
		}
		done := intent.On == events.OnRunEnd && s.Hooks.Ending || intent.On == events.OnBeforeCompaction && s.Hooks.Compacting
		if !done && len(hooksFor(s, intent.On, "")) > 0 {
			return Plan{Record: []events.Payload{intent}, Intent: true}
		}
	}
	return plan
}

// hookInput is what a hook reads.
type hookInput struct {
	Hook      events.Occasion  `json:"hook"`
	Session   events.SessionID `json:"session"`
	Workspace events.Text      `json:"workspace"`
	Run       int              `json:"run"`
	Turn      int              `json:"turn"`
	Tool      string           `json:"tool,omitempty"`
	Arguments events.JSON      `json:"arguments,omitempty"`
	Outcome   events.Outcome   `json:"outcome,omitempty"`
	Output    events.Text      `json:"output,omitempty"`
	Status    events.Status    `json:"status,omitempty"`
	Result    events.Text      `json:"result,omitempty"`
}

// encode repeats some fields under the names that scripts written for Claude Code look for.
func (in hookInput) encode() ([]byte, error) {
	names := map[events.Occasion]string{
		events.OnSessionStart: "SessionStart", events.OnBeforeTool: "PreToolUse", events.OnAfterTool: "PostToolUse",
		events.OnBeforeCompaction: "PreCompact", events.OnRunEnd: "Stop",
	}
	line, err := plainjson.Marshal(struct {
		hookInput
		Event     string           `json:"hook_event_name"`
		SessionID events.SessionID `json:"session_id"`
		Dir       events.Text      `json:"cwd"`
		ToolName  string           `json:"tool_name,omitempty"`
		ToolInput events.JSON      `json:"tool_input,omitempty"`
	}{in, names[in.Hook], in.Session, in.Workspace, in.Tool, in.Arguments})
	return append(line, '\n'), err
}

// hookRun is the hooks of one occasion, ready to run.
type hookRun struct {
	hooks []events.Hook
	call  int
	input hookInput
}

func hookRunOf(s *projections.State, intent events.HookStarted) hookRun {
	in := hookInput{Hook: intent.On, Session: s.Session, Workspace: s.Workspace, Run: s.Run, Turn: s.Turns, Status: intent.Status}
	if intent.On == events.OnBeforeTool || intent.On == events.OnAfterTool {
		in.Tool, in.Arguments = s.Reply.Calls[intent.Call].Tool, s.Reply.Calls[intent.Call].Arguments
	}
	if intent.Status == events.StatusCompleted {
		in.Result = s.Reply.Text
	}
	return hookRun{hooks: hooksFor(s, intent.On, in.Tool), call: intent.Call, input: in}
}

// run takes the hooks in order. Before a tool it stops at the first that denies.
func (h hookRun) run(ctx context.Context, shell *sandbox.Shell) events.HookFinished {
	end := events.HookFinished{On: h.input.Hook, Call: h.call}
	for _, hook := range h.hooks {
		result := runHook(ctx, shell, hook, h.input)
		if end.Cut = ctx.Err() != nil; end.Cut {
			break
		}
		if end.Runs = append(end.Runs, result); end.On == events.OnBeforeTool && denies(result) {
			break
		}
	}
	return end
}

func runHook(ctx context.Context, shell *sandbox.Shell, hook events.Hook, in hookInput) events.HookResult {
	out, errs := excerpt.HeadWriter{Limit: maxHookOutput}, excerpt.HeadWriter{Limit: maxHookOutput}
	timeout := cmp.Or(hook.Timeout, events.DefaultHookTimeout)
	var exit sandbox.Exit
	input, err := in.encode()
	if shell == nil {
		err = errors.New("a hook needs a workspace")
	}
	if err == nil {
		exit, err = shell.Run(ctx, sandbox.Command{
			Script: hook.Command, Timeout: timeout, Input: input, Output: &out, Errors: &errs, Unconfined: hook.Unconfined,
			Env: []string{"SPOOL_SESSION=" + string(in.Session), "SPOOL_WORKSPACE=" + string(in.Workspace)},
		})
	}
	if exit.TimedOut {
		err = fmt.Errorf("the hook was stopped after %s", timeout)
	}
	result := events.HookResult{Command: hook.Command, Exit: exit.Code, Output: events.Text(out.String())}
	if err != nil {
		result.Exit, result.Output = -1, events.Text(errs.String()+err.Error())
	} else if exit.Code != 0 {
		result.Output = cmp.Or(events.Text(errs.String()), result.Output)
	}
	return result
}

// afterwards runs the hooks that follow a call, whose events are list, and adds what they say to its receipt.
func (j job) afterwards(ctx context.Context, in scope, list []events.Payload) []events.Payload {
	if len(j.after.hooks) == 0 || len(list) == 0 || ctx.Err() != nil {
		return list
	}
	receipt := list[len(list)-1].(events.ToolFinished)
	j.after.input.Outcome, j.after.input.Output = receipt.Outcome, events.Text(in.redactor.Text(string(receipt.Output)))
	end := j.after.run(ctx, in.shell)
	for _, result := range end.Runs {
		if said := strings.TrimSpace(string(result.Output)); said != "" {
			receipt.Output = bounded(fmt.Sprintf("%s\n[A hook adds: %s]", strings.TrimSuffix(string(receipt.Output), "\n"), said))
		}
	}
	return slices.Concat(list[:len(list)-1], []events.Payload{end, receipt})
}
