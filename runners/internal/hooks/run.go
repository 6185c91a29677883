package hooks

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
	"github.com/spool-runtime/spool/events/text/excerpt"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/sandbox"
)

const (
	// maxHookOutput is how much of each of a hook's two outputs is kept.
	maxHookOutput = 8 << 10
	// maxHookAnswer is how much of them is read. A hook that changes a call prints all of its arguments.
	maxHookAnswer = 2 * events.MaxTextSize
)

// Run is the hooks of one occasion, ready to run.
type Run struct {
	hooks []events.Hook
	call  int
	input hookInput
	// source is the directory that the workspace is a worktree of, if it is one.
	source string
	// mayRefuseEnd says that the run could go on if a hook refused its end.
	mayRefuseEnd bool
}

// Environment is what hooks need of their session. Shell is nil if that has no workspace.
type Environment struct {
	Shell    *sandbox.Shell
	Redactor *guard.Redactor
}

// IsEmpty reports whether there is no hook to run.
func (h Run) IsEmpty() bool { return len(h.hooks) == 0 }

// Execute returns the event that ends the occasion.
func (h Run) Execute(ctx context.Context, in Environment) events.HookFinished {
	end, _ := h.run(ctx, in)
	return end
}

// RunOf prepares the hooks of an intent.
func RunOf(s *projections.State, intent events.HookStarted) Run {
	hooks, _ := For(s, intent)
	if len(hooks) == 0 {
		return Run{call: intent.Call, input: hookInput{Hook: intent.On}}
	}
	h := Run{hooks: hooks, call: intent.Call, input: hookInputOf(s, intent)}
	h.mayRefuseEnd = intent.Status == events.StatusCompleted && s.Kind.Converses()
	if s.Worktree != nil {
		h.source = string(s.Project())
	}
	return h
}

// run takes the hooks in order, and each sees the call as the last has left it. A check stops at the first hook that refuses.
func (h Run) run(ctx context.Context, in Environment) (end events.HookFinished, output *events.Text) {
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

func (h Run) runOne(ctx context.Context, in Environment, hook events.Hook) hookAnswer {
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
	if in.Shell == nil {
		err = errors.New("a hook needs a workspace")
	}
	if err == nil {
		exit, err = in.Shell.Run(ctx, sandbox.Command{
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
		*text = events.Text(excerpt.Marked(in.Redactor.Text(string(*text)), maxHookOutput))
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

func (h Run) environment(hook events.Hook) []string {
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

// Afterwards runs the hooks that follow a call, whose events are list, and adds what they say to its receipt.
func (h Run) Afterwards(ctx context.Context, in Environment, list []events.Payload) []events.Payload {
	if len(h.hooks) == 0 || len(list) == 0 || ctx.Err() != nil {
		return list
	}
	receipt, after := list[len(list)-1].(events.ToolFinished), h
	otherOutcome := events.PostToolUseFailure
	if receipt.Outcome != events.OutcomeOK {
		otherOutcome = events.PostToolUse
	}
	after.hooks = slices.DeleteFunc(slices.Clone(after.hooks), func(h events.Hook) bool { return h.Event == otherOutcome })
	if len(after.hooks) == 0 {
		return list
	}
	after.input.Outcome, after.input.Output = receipt.Outcome, events.Text(in.Redactor.Text(string(receipt.Output)))
	end, replaced := after.run(ctx, in)
	if replaced != nil {
		receipt.Output = excerpt.Result(in.Redactor.Text(string(*replaced)))
		receipt.Parts = nil // the hook may have replaced the result in order to hide it
	}
	for _, result := range end.Runs {
		if said := strings.TrimSpace(string(result.Output + "\n" + result.Context)); said != "" {
			receipt.Output = excerpt.Result(fmt.Sprintf("%s\n[A hook adds: %s]", strings.TrimSuffix(string(receipt.Output), "\n"), said))
		}
	}
	return slices.Concat(list[:len(list)-1], []events.Payload{end, receipt})
}
