package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/guard/guardfile"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/excerpt"
	"github.com/spool-runtime/spool/sandbox"
)

const (
	// maxHookOutput is how much of each of a hook's two outputs is kept.
	maxHookOutput = 8 << 10
	// maxHookAnswer is how much of them is read. A hook that changes a call prints all of its arguments.
	maxHookAnswer = 2 * events.MaxTextSize
)

// hooksFor returns the hooks that an intent is for, in order, and apart from them the stand-ins of untrusted ones.
func hooksFor(s *projections.State, intent events.HookStarted) (hooks, untrusted []events.Hook) {
	var last []events.Hook
	for _, hook := range s.Settings.HooksOn(intent.On) {
		switch {
		case !applies(s, hook, intent):
		case hook.Untrusted != "":
			untrusted = append(untrusted, hook)
		case hook.Event == events.PermissionRequest:
			last = append(last, hook)
		default:
			hooks = append(hooks, hook)
		}
	}
	return append(hooks, last...), untrusted
}

func hasHooks(s *projections.State, intent events.HookStarted) bool {
	hooks, _ := hooksFor(s, intent)
	return len(hooks) > 0
}

// applies holds a hook's filters against the occasion.
func applies(s *projections.State, hook events.Hook, intent events.HookStarted) bool {
	switch intent.On {
	case events.OnBeforeTool, events.OnAfterTool:
		return (intent.Asks || hook.Event != events.PermissionRequest) && isFor(s, hook, s.Reply.Calls[intent.Call])
	case events.OnSessionStart:
		return guard.Matches(hook.Matcher, startSource)
	case events.OnBeforeCompaction:
		return guard.Matches(hook.Matcher, compactionTrigger(s))
	default:
		if hook.Event != events.SubagentStop {
			return true
		}
		return isSubagent(s) && guard.Matches(hook.Matcher, agentType(s))
	}
}

func isFor(s *projections.State, hook events.Hook, call projections.Call) bool {
	_, hooked := guard.HookedName(hook, call.Tool)
	if !hooked || hook.If == "" {
		return hooked
	}
	home, _ := os.UserHomeDir() // with none, no path is in it
	place := guard.Place{Workspace: string(s.Workspace), Home: home}
	asked := guard.Call{Tool: call.Tool, Effect: call.Effect, Tracking: call.Tracking, Arguments: call.Arguments}
	below := guardfile.Below(filepath.Join(place.Workspace, hook.Dir), place.Workspace)
	return slices.ContainsFunc(guard.Anchored(hook.If, below), func(rule events.Rule) bool { return guard.MayCover(rule, place, asked) })
}

// nextOfHooks returns the step that hooks need before the next request, or nil.
func nextOfHooks(s *projections.State) Step {
	if s.Request.Open || s.OpenCall() >= 0 {
		return nil
	}
	start, check := events.HookStarted{On: events.OnSessionStart}, events.HookStarted{On: events.OnBeforePrompt}
	unchecked := s.UncheckedPrompt() >= 0
	switch {
	case !s.Hooks.Started && (unchecked || !s.Reply.Final) && hasHooks(s, start):
		return Judged{start}
	case unchecked:
		return Judged{check}
	case s.Context.Count == 0 && hasHooks(s, check):
		return Record{*failure(events.CodeHookStopped, "the session's only prompt was refused by a hook: send another")}
	case s.Hooks.Say != "" && s.Kind != events.KindWorkflow:
		return Record{events.UserMessage{Text: events.Text(strings.TrimSpace(string(s.Hooks.Say)))}}
	default:
		return nil
	}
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
		if !done && hasHooks(s, intent) {
			return Plan{Record: []events.Payload{intent}, Intent: true}
		}
	}
	return plan
}

// hookRun is the hooks of one occasion, ready to run.
type hookRun struct {
	hooks []events.Hook
	call  int
	input hookInput
	// source is the directory that the workspace is a worktree of, if it is one.
	source string
	// mayRefuseEnd says that the run could go on if a hook refused its end.
	mayRefuseEnd bool
}

func hookRunOf(s *projections.State, intent events.HookStarted) hookRun {
	hooks, _ := hooksFor(s, intent)
	if len(hooks) == 0 {
		return hookRun{call: intent.Call, input: hookInput{Hook: intent.On}}
	}
	h := hookRun{hooks: hooks, call: intent.Call, input: hookInputOf(s, intent)}
	h.mayRefuseEnd = intent.Status == events.StatusCompleted && s.Kind != events.KindWorkflow
	if s.Worktree != nil {
		h.source = string(s.Worktree.Source)
	}
	return h
}

// run takes the hooks in order, and each sees the call as the last has left it. A check stops at the first hook that refuses.
func (h hookRun) run(ctx context.Context, in scope) (end events.HookFinished, output *events.Text) {
	end = events.HookFinished{On: h.input.Hook, Call: h.call}
	for _, hook := range h.hooks {
		answer := h.runOne(ctx, in, hook)
		if ctx.Err() != nil {
			end.Cut = true
			break
		}
		end.Runs = append(end.Runs, answer.HookResult)
		if answer.arguments != "" && answer.arguments != h.input.Arguments {
			h.input.Arguments, end.Arguments = answer.arguments, answer.arguments
		}
		if answer.output != nil {
			h.input.Output, output = *answer.output, answer.output
		}
		if isCheck(end.On) && (answer.Decision == events.HookDeny || answer.Decision == events.HookStop) {
			break
		}
	}
	return end, output
}

// isCheck reports whether what comes after an occasion happens only if its hooks pass.
func isCheck(on events.Occasion) bool {
	return on == events.OnBeforeTool || on == events.OnBeforePrompt
}

func (h hookRun) runOne(ctx context.Context, in scope, hook events.Hook) hookAnswer {
	out, errs := excerpt.HeadWriter{Limit: maxHookAnswer}, excerpt.HeadWriter{Limit: maxHookAnswer}
	timeout := cmp.Or(hook.Timeout, events.DefaultHookTimeout)
	if hook.Event != "" { // that is Claude Code's default
		timeout = cmp.Or(hook.Timeout, events.MaxHookTimeout)
	}
	script := hook.Command
	if hook.Dir != "" {
		script = `cd -- "$CLAUDE_PROJECT_DIR" || exit 126` + "\n" + script
	}
	var exit sandbox.Exit
	input, err := h.input.encode(hook)
	if in.shell == nil {
		err = errors.New("a hook needs a workspace")
	}
	if err == nil {
		exit, err = in.shell.Run(ctx, sandbox.Command{
			Script: script, Timeout: timeout, Input: input, Output: &out, Errors: &errs, Unconfined: hook.Unconfined, Env: h.environment(hook),
		})
	}
	if exit.TimedOut {
		err = fmt.Errorf("the hook was stopped after %s", timeout)
	}
	stdout, stderr := out.String(), errs.String()
	if err != nil {
		exit.Code, stdout, stderr = -1, "", stderr+err.Error()
	}
	// An interpreter such as node exits with 1 for a script that is not there, which would let the call pass.
	if exit.Code != 0 && lacksScript(filepath.Join(string(h.input.Workspace), hook.Dir), hook.Command) {
		hook.FailClosed = true
	}
	answer := h.interpret(hook, exit.Code, stdout, stderr)
	// Half a secret would not be recognised, so the cut comes after the redaction.
	for _, text := range []*events.Text{&answer.Output, &answer.Context, &answer.Notice} {
		*text = events.Text(excerpt.Marked(in.redactor.Text(string(*text)), maxHookOutput))
	}
	return answer
}

// projectScript finds a script that a command names by its place in the project.
var projectScript = regexp.MustCompile(`(?:CLAUDE_PROJECT_DIR\}?["']*/|\s["']?(?:\./)?(\.claude/))([\w./-]+\.(?:[cm]?[jt]s|py|rb|pl|php|sh))\b`)

// lacksScript reports whether a command names a script that a directory does not have, as a worktree lacks one that is not committed.
func lacksScript(dir, command string) bool {
	return slices.ContainsFunc(projectScript.FindAllStringSubmatch(command, -1), func(match []string) bool {
		_, err := os.Stat(filepath.Join(dir, match[1], match[2]))
		return errors.Is(err, fs.ErrNotExist)
	})
}

func (h hookRun) environment(hook events.Hook) []string {
	workspace := string(h.input.Workspace)
	env := []string{"SPOOL_SESSION=" + string(h.input.Session), "SPOOL_WORKSPACE=" + workspace, "CLAUDE_PROJECT_DIR=" + filepath.Join(workspace, hook.Dir)}
	plugin := hook.Plugin
	if plugin == "" {
		return env
	}
	if !filepath.IsAbs(plugin) {
		plugin = filepath.Join(workspace, hook.Plugin)
		if _, err := os.Stat(plugin); err != nil && h.source != "" { // a worktree lacks a plugin that is not committed
			plugin = filepath.Join(h.source, hook.Plugin)
		}
	}
	return append(env, "SPOOL_PLUGIN_ROOT="+plugin, "CLAUDE_PLUGIN_ROOT="+plugin)
}

// afterwards runs the hooks that follow a call, whose events are list, and adds what they say to its receipt.
func (j job) afterwards(ctx context.Context, in scope, list []events.Payload) []events.Payload {
	if len(j.after.hooks) == 0 || len(list) == 0 || ctx.Err() != nil {
		return list
	}
	receipt, after := list[len(list)-1].(events.ToolFinished), j.after
	otherOutcome := events.PostToolUseFailure
	if receipt.Outcome != events.OutcomeOK {
		otherOutcome = events.PostToolUse
	}
	after.hooks = slices.DeleteFunc(slices.Clone(after.hooks), func(h events.Hook) bool { return h.Event == otherOutcome })
	if len(after.hooks) == 0 {
		return list
	}
	after.input.Outcome, after.input.Output = receipt.Outcome, events.Text(in.redactor.Text(string(receipt.Output)))
	end, replaced := after.run(ctx, in)
	if replaced != nil {
		receipt.Output = bounded(in.redactor.Text(string(*replaced)))
	}
	for _, result := range end.Runs {
		if said := strings.TrimSpace(string(result.Output + "\n" + result.Context)); said != "" {
			receipt.Output = bounded(fmt.Sprintf("%s\n[A hook adds: %s]", strings.TrimSuffix(string(receipt.Output), "\n"), said))
		}
	}
	return slices.Concat(list[:len(list)-1], []events.Payload{end, receipt})
}
