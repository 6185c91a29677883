package events

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Occasion says when a hook runs.
type Occasion string

// The occasions for hooks.
const (
	OnSessionStart     Occasion = "session_start"
	OnBeforePrompt     Occasion = "before_prompt"
	OnBeforeTool       Occasion = "before_tool"
	OnAfterTool        Occasion = "after_tool"
	OnBeforeCompaction Occasion = "before_compaction"
	OnRunEnd           Occasion = "run_end"
)

// HookEvent is Claude Code's name for an occasion. Some occasions have several, each for a part of it.
type HookEvent string

// The events of Claude Code that happen in Spool.
const (
	SessionStart       HookEvent = "SessionStart"
	UserPromptSubmit   HookEvent = "UserPromptSubmit"
	PreToolUse         HookEvent = "PreToolUse"
	PermissionRequest  HookEvent = "PermissionRequest"
	PostToolUse        HookEvent = "PostToolUse"
	PostToolUseFailure HookEvent = "PostToolUseFailure"
	PreCompact         HookEvent = "PreCompact"
	StopEvent          HookEvent = "Stop"
	SubagentStop       HookEvent = "SubagentStop"
)

// Event returns Claude Code's usual name for the occasion, or "" if the occasion is not known.
func (o Occasion) Event() HookEvent {
	return map[Occasion]HookEvent{
		OnSessionStart: SessionStart, OnBeforePrompt: UserPromptSubmit, OnBeforeTool: PreToolUse,
		OnAfterTool: PostToolUse, OnBeforeCompaction: PreCompact, OnRunEnd: StopEvent,
	}[o]
}

// CanRefuse reports whether the hooks of an occasion guard something: a prompt, a call or the end of a run.
func (o Occasion) CanRefuse() bool { return o == OnBeforePrompt || o == OnBeforeTool || o == OnRunEnd }

const (
	// DefaultHookTimeout bounds one run of a hook.
	DefaultHookTimeout = time.Minute
	// MaxHookTimeout is the most that a hook can ask for.
	MaxHookTimeout = 10 * time.Minute

	maxHooks = 256
)

// Hook is a shell command that reads JSON on its standard input.
type Hook struct {
	On      Occasion `json:"on"`
	Command string   `json:"command"`
	// Tools limits a hook before or after a tool to some tools.
	Tools   Names         `json:"tools,omitempty"`
	Timeout time.Duration `json:"timeout_ns,omitempty"`
	// Unconfined runs it outside the sandbox.
	Unconfined bool `json:"unconfined,omitempty"`
	// Dir is the directory that it runs in, relative to the workspace: that of the project which has it.
	Dir string `json:"dir,omitempty"`
	// Plugin is the directory of its plugin, absolute or relative to the workspace.
	Plugin string `json:"plugin,omitempty"`

	// Event is set if the hook is written for Claude Code. It is then given that program's names for tools.
	Event HookEvent `json:"event,omitempty"`
	// Matcher is Claude Code's filter: names with | between them, or a regular expression. If narrows it to the calls of a rule.
	Matcher string `json:"matcher,omitempty"`
	If      Rule   `json:"if,omitempty"`
	// MayAllow lets it allow a call that the mode would ask about.
	MayAllow bool `json:"may_allow,omitempty"`
	// FailClosed makes any failure count as a denial.
	FailClosed bool `json:"fail_closed,omitempty"`

	// Untrusted is the file of a hook that may not run, since its project is not trusted. It has no
	// Command. Until the hook itself is added, the user is asked about the calls that it would check.
	Untrusted string `json:"untrusted,omitempty"`
}

// StandIn returns what is recorded in the hook's place while the project that has it in a file is not trusted.
func (h Hook) StandIn(file string) Hook {
	return Hook{On: h.On, Tools: h.Tools, Dir: h.Dir, Event: h.Event, Matcher: h.Matcher, If: h.If, Untrusted: file}
}

// HooksOn returns the hooks of an occasion, in order. It leaves out the stand-ins that the user has waived, or whose hooks have been added since.
func (s Settings) HooksOn(on Occasion) (hooks []Hook) {
	if s.Model.IsRecording() {
		return nil
	}
	for _, hook := range s.Hooks {
		if hook.On == on && (hook.Untrusted == "" || !s.Permissions.SkipHooks && !s.replaces(hook)) {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

func (s Settings) replaces(standIn Hook) bool {
	return s.Permissions.Trusted && slices.ContainsFunc(s.Hooks, func(h Hook) bool { return h.Untrusted == "" && h.StandIn(standIn.Untrusted) == standIn })
}

// Validate checks the hook.
func (h Hook) Validate() error {
	switch {
	case h.On.Event() == "":
		return Invalidf("hook %.80q is not known: use session_start, before_prompt, before_tool, after_tool, before_compaction or run_end", h.On)
	case strings.TrimSpace(h.Command) == "" && h.Untrusted == "":
		return Invalidf("a %s hook has no command: give one", h.On)
	case h.Tools != "" && h.On != OnBeforeTool && h.On != OnAfterTool:
		return Invalidf("a %s hook names tools: only before_tool and after_tool can", h.On)
	case h.Timeout < 0 || h.Timeout > MaxHookTimeout:
		return Invalidf("a hook's timeout is %s: give at most %s", h.Timeout, MaxHookTimeout)
	default:
		return nil
	}
}

func validateHooks(hooks []Hook) (err error) {
	if len(hooks) > maxHooks {
		return Invalidf("there are %d hooks: keep at most %d", len(hooks), maxHooks)
	}
	var texts []string
	for _, hook := range hooks {
		err, texts = cmp.Or(err, hook.Validate()), append(texts, hook.Command, string(hook.Tools), hook.Dir, hook.Plugin, hook.Matcher, string(hook.If), hook.Untrusted)
	}
	return cmp.Or(err, validateList("hooks", texts, 4*maxListSize))
}

// HookStarted is the intent to run the hooks of an occasion. Those after a tool have none: they are part of its call.
type HookStarted struct {
	On Occasion `json:"on"`
	// Call is the index of the call, for the occasions that have one.
	Call int `json:"call,omitempty"`
	// Status is how the run is about to end, for [OnRunEnd].
	Status Status `json:"status,omitempty"`
	// Asks says, for [OnBeforeTool], that the rules want an approval for the call.
	Asks bool `json:"asks,omitempty"`
}

// HookFinished ends the hooks of an occasion.
type HookFinished struct {
	On   Occasion     `json:"on"`
	Call int          `json:"call,omitempty"`
	Runs []HookResult `json:"runs,omitempty"`
	// Cut says that their runner or their run stopped first. They are not run again.
	Cut bool `json:"cut,omitempty"`
	// Arguments is set if a hook has changed the call. The call is judged and made with these.
	Arguments JSON `json:"arguments,omitempty"`
}

// Decided returns the first hook that made a decision.
func (f HookFinished) Decided(decision HookDecision) (HookResult, bool) {
	for _, run := range f.Runs {
		if run.Decision == decision {
			return run, true
		}
	}
	return HookResult{}, false
}

// HookDecision is what a hook says of the thing that it checks.
type HookDecision string

// The decisions of hooks.
const (
	// HookDeny refuses a call, a prompt, a compaction or the end of a run, and objects to a call's result.
	HookDeny  HookDecision = "deny"
	HookAsk   HookDecision = "ask"
	HookAllow HookDecision = "allow"
	// HookStop ends the run.
	HookStop HookDecision = "stop"
)

// HookResult is how one hook ended.
type HookResult struct {
	Command string `json:"command"`
	// Exit is the exit status, or -1 if there is none.
	Exit int `json:"exit"`
	// Output is its standard output or, if it failed, its standard error and the cause. With a Decision it is the reason.
	Output   Text         `json:"output,omitempty"`
	Decision HookDecision `json:"decision,omitempty"`
	// Context is what it adds for the model, and Notice what it tells the user.
	Context Text `json:"context,omitempty"`
	Notice  Text `json:"notice,omitempty"`
}

// HookDenies is the exit status with which a hook says no.
const HookDenies = 2

// Unfinished reports whether the hook timed out, was killed or could not be started. A check that ends so has not passed.
func (r HookResult) Unfinished() bool {
	const notExecutable, notFound = 126, 127
	return r.Exit < 0 || r.Exit == notExecutable || r.Exit == notFound
}

// Type implements [Payload].
func (HookStarted) Type() Type { return TypeHookStarted }

// Type implements [Payload].
func (HookFinished) Type() Type { return TypeHookFinished }
