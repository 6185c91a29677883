package hooks

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/guard"
)

// hookAnswer is all that one run of a hook comes to.
type hookAnswer struct {
	events.HookResult
	// arguments replaces those of the call, and output its result.
	arguments events.JSON
	output    *events.Text
}

// printedAnswer is the JSON that a hook may print, as Claude Code defines it.
type printedAnswer struct {
	Continue      *bool
	StopReason    events.Text
	SystemMessage events.Text
	Decision      string
	Reason        events.Text
	// Hooks also give the fields of hookSpecificOutput at the top.
	specificAnswer
	Specific struct {
		specificAnswer
		// Decision answers a PermissionRequest.
		Decision struct {
			Behavior     string
			Message      events.Text
			UpdatedInput json.RawMessage
			Interrupt    bool
		}
	} `json:"hookSpecificOutput"`
}

type specificAnswer struct {
	PermissionDecision       string
	PermissionDecisionReason events.Text
	AdditionalContext        events.Text
	UpdatedInput             json.RawMessage
	UpdatedToolOutput        json.RawMessage
	UpdatedMCPToolOutput     json.RawMessage
}

var (
	// answerKey finds a key that only an answer has. Other JSON, such as a linter's report, is plain output.
	answerKey = regexp.MustCompile(`["'](hookSpecificOutput|permissionDecision|decision|continue|systemMessage|suppressOutput|additionalContext)["']\s*:`)
	// refusingAnswer finds a decision that holds something back, in text that is not valid JSON.
	refusingAnswer = regexp.MustCompile(`["'](permissionDecision|decision|behavior)["']\s*:\s*["'](deny|block|ask)["']`)
	decisions      = map[string]events.HookDecision{
		"deny": events.HookDeny, "block": events.HookDeny, "ask": events.HookAsk, "defer": events.HookAsk,
		"allow": events.HookAllow, "approve": events.HookAllow,
	}
)

// interpret reads a hook's exit status and what it printed.
func (h Run) interpret(hook events.Hook, exit int, stdout, stderr string) hookAnswer {
	answer := hookAnswer{HookResult: events.HookResult{Command: hook.Command, Exit: exit, Output: events.Text(stdout)}}
	stdout = text.Decode(stdout)
	on, text := h.input.Hook, strings.TrimSpace(stdout)
	var printed printedAnswer
	err := json.Unmarshal([]byte(text), &printed)
	switch {
	case err == nil && (answerKey.MatchString(text) || text == "{}"):
		answer.Output = ""
		h.takePrinted(&answer, printed)
	case isCheck(on) && refusingAnswer.MatchString(text):
		// A shell profile's greeting, or a reason with a quote in it, must not turn a refusal into a pass.
		answer.Decision = events.HookDeny
	case exit == 0 && (on == events.OnBeforePrompt || hook.Event == events.SessionStart):
		answer.Context = events.Text(text)
	}
	if exit != 0 && answer.Decision != events.HookDeny && answer.Decision != events.HookStop {
		answer.Output = cmp.Or(events.Text(stderr), answer.Output)
		if exit == events.HookDenies || isCheck(on) && (answer.Unfinished() || hook.FailClosed) {
			answer.Decision = events.HookDeny
		}
	}
	if !h.counts(hook, answer.Decision) {
		answer.Decision = ""
	}
	return answer
}

// counts reports whether a decision means anything on the occasion, from this hook.
func (h Run) counts(hook events.Hook, decision events.HookDecision) bool {
	switch on := h.input.Hook; {
	case decision == events.HookAllow:
		return hook.MayAllow
	case decision == events.HookAsk:
		return on == events.OnBeforeTool
	case decision == events.HookStop || isCheck(on):
		return true
	case on == events.OnRunEnd:
		return hook.Event != "" && h.mayRefuseEnd
	default:
		return hook.Event != "" && on != events.OnSessionStart
	}
}

func (h Run) takePrinted(answer *hookAnswer, p printedAnswer) {
	specific, request := p.Specific.specificAnswer, p.Specific.Decision
	answer.Context, answer.Notice = cmp.Or(specific.AdditionalContext, p.AdditionalContext), p.SystemMessage
	said := map[events.HookDecision]bool{}
	for _, word := range []string{specific.PermissionDecision, p.PermissionDecision, request.Behavior, p.Decision} {
		said[decisions[strings.ToLower(word)]] = true
	}
	for _, decision := range []events.HookDecision{events.HookAllow, events.HookAsk, events.HookDeny} { // the strictest comes last
		if said[decision] {
			answer.Decision = decision
			answer.Output = cmp.Or(specific.PermissionDecisionReason, p.PermissionDecisionReason, request.Message, p.Reason)
		}
	}
	if p.Continue != nil && !*p.Continue || request.Interrupt {
		answer.Decision, answer.Output = events.HookStop, cmp.Or(p.StopReason, answer.Output)
	}
	if output := firstGiven(specific.UpdatedToolOutput, specific.UpdatedMCPToolOutput); output != nil && h.input.Hook == events.OnAfterTool {
		answer.output = new(textOfOutput(output))
	}
	updated := firstGiven(specific.UpdatedInput, request.UpdatedInput, p.UpdatedInput)
	if updated == nil || h.input.Hook != events.OnBeforeTool || answer.Decision == events.HookDeny || answer.Decision == events.HookStop {
		return
	}
	var err error
	answer.arguments, err = guard.UpdatedArguments(h.input.Tool, h.input.Arguments, string(h.input.Workspace), events.JSON(updated))
	if err != nil { // the call as it stands is what the hook did not want
		answer.Decision, answer.Output = events.HookDeny, events.Text(err.Error())
	}
}

func firstGiven(values ...json.RawMessage) json.RawMessage {
	for _, value := range values {
		if len(value) > 0 && string(value) != "null" {
			return value
		}
	}
	return nil
}

// textOfOutput takes a text, or an object like the hook's tool_response. Any other value is shown as JSON.
func textOfOutput(value json.RawMessage) events.Text {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return events.Text(text)
	}
	var streams struct{ Stdout, Stderr *string }
	if json.Unmarshal(value, &streams) == nil && streams.Stdout != nil {
		return events.Text(*streams.Stdout + *cmp.Or(streams.Stderr, new("")))
	}
	return events.Text(value)
}
