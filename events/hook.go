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
	OnBeforeTool       Occasion = "before_tool"
	OnAfterTool        Occasion = "after_tool"
	OnBeforeCompaction Occasion = "before_compaction"
	OnRunEnd           Occasion = "run_end"
)

const (
	// DefaultHookTimeout bounds one run of a hook.
	DefaultHookTimeout = time.Minute
	// maxHookTimeout is the most that a hook can ask for.
	maxHookTimeout = 10 * time.Minute

	maxHooks = 64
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
}

// Validate checks the hook.
func (h Hook) Validate() error {
	switch {
	case !slices.Contains([]Occasion{OnSessionStart, OnBeforeTool, OnAfterTool, OnBeforeCompaction, OnRunEnd}, h.On):
		return Invalidf("hook %.80q is not known: use session_start, before_tool, after_tool, before_compaction or run_end", h.On)
	case strings.TrimSpace(h.Command) == "":
		return Invalidf("a %s hook has no command: give one", h.On)
	case h.Tools != "" && h.On != OnBeforeTool && h.On != OnAfterTool:
		return Invalidf("a %s hook names tools: only before_tool and after_tool can", h.On)
	case h.Timeout < 0 || h.Timeout > maxHookTimeout:
		return Invalidf("a hook's timeout is %s: give at most %s", h.Timeout, maxHookTimeout)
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
		err, texts = cmp.Or(err, hook.Validate()), append(texts, hook.Command, string(hook.Tools))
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
}

// HookFinished ends the hooks of an occasion.
type HookFinished struct {
	On   Occasion     `json:"on"`
	Call int          `json:"call,omitempty"`
	Runs []HookResult `json:"runs,omitempty"`
	// Cut says that their runner or their run stopped first. They are not run again.
	Cut bool `json:"cut,omitempty"`
}

// HookResult is how one hook ended.
type HookResult struct {
	Command string `json:"command"`
	// Exit is the exit status, or -1 if there is none.
	Exit int `json:"exit"`
	// Output is its standard output or, if it failed, its standard error and the cause.
	Output Text `json:"output,omitempty"`
}

// Type implements [Payload].
func (HookStarted) Type() Type { return TypeHookStarted }

// Type implements [Payload].
func (HookFinished) Type() Type { return TypeHookFinished }
