package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
)

// What the model is told of a call that has no result of its own.
const (
	textUnknown = "Outcome unknown: this call started, and its runner stopped before a result was recorded. " +
		"It may have had some, all or none of its effects, and it was not run again. Check before you repeat it."
	textInterrupted = "Interrupted: this call started and was stopped before it finished. " +
		"It may have had effects. Check before you repeat it."
	textReadInterrupted = "Interrupted: this call was stopped before it finished. It changed nothing."
	textSkipped         = "Not run: the run ended before this call started."
	textCutOff          = "Not run: the reply was cut off by the output limit, so its calls may be incomplete. " +
		"Make the call again, in smaller pieces."
	textIncomplete = "Not run: the reply was refused, or stopped before its end."
	textBadRelay   = "Not run: " + events.RelayTool + " needs the name of a tool that an update has added, and its arguments."
	textHookCut    = "Not run: the hook that checks this call was stopped before it gave a result. Make the call again."
	textNoOtherWay = "Do not try to do the same in another way."
)

// admit takes a call that is not running through the guard: its rules, its
// hooks, and then an approval if it needs one. Only [Start] lets it run.
func admit(s *projections.State, world World, i int, ending bool) Step {
	call := s.Reply.Calls[i]
	receipt := func(outcome events.Outcome, text string) events.ToolFinished {
		return events.ToolFinished{Call: i, Tool: call.Tool, Outcome: outcome, Output: events.Text(text)}
	}
	refuse := func(rule, reason string) Step {
		refusal := receipt(events.OutcomeRefused, "Not run: "+strings.TrimSuffix(strings.TrimSpace(reason), ".")+". "+textNoOtherWay)
		refusal.Rule = events.Text(rule)
		return Judged{refusal}
	}
	// A tracked call does nothing before its checkpoint is open, so without one it is as good as pending.
	begun := call.Phase == projections.Orphaned && call.Tracking == ""
	switch {
	case begun && ending && call.Effect == events.EffectRead:
		return Record{receipt(events.OutcomeInterrupted, textReadInterrupted)}
	case begun && (ending || call.Effect == events.EffectOnce):
		return Record{receipt(events.OutcomeUnknown, textUnknown)}
	case ending:
		return Record{receipt(events.OutcomeSkipped, textSkipped)}
	case s.Reply.Stop == events.StopLength:
		return Record{receipt(events.OutcomeError, textCutOff)}
	case !s.Reply.Stop.Whole():
		return Record{receipt(events.OutcomeError, textIncomplete)}
	case call.Effect == "" && call.Tool == events.RelayTool:
		return Record{receipt(events.OutcomeError, textBadRelay)}
	case call.Effect == "":
		return Record{receipt(events.OutcomeError, fmt.Sprintf("Not run: there is no tool named %.80q. The tools are: %s.", call.Tool, toolNames(s.Prompt.Tools)))}
	case s.Reply.Model.Provider() == events.RecordedProvider: // no tool is executed
		return Start{{Call: i, Tool: call.Tool}}
	}

	verdict, answer := withHooks(s, i, world.Judge(call)), call.Answer
	check := events.HookStarted{On: events.OnBeforeTool, Call: i, Asks: verdict.Action == guard.Ask && answer.Decision == ""}
	if verdict.Action == guard.Ask && answer.Decision == events.Approved {
		verdict = guard.Verdict{Action: guard.Allow, Rule: "approval " + string(answer.ID)}
	}
	switch hook, vetoed := veto(call.Checked); {
	case begun && verdict.Action != guard.Allow && call.Effect != events.EffectRead:
		return Judged{receipt(events.OutcomeUnknown, textUnknown)}
	case verdict.Action == guard.Deny:
		return refuse(verdict.Rule, verdict.Reason)
	case answer.Decision == events.Denied && answer.Reason != "":
		return refuse("approval "+string(answer.ID), "the user denied this call, and says: "+string(answer.Reason))
	case answer.Decision == events.Denied:
		return refuse("approval "+string(answer.ID), "the user denied this call")
	case call.Checked == nil && hasHooks(s, check):
		return Judged{check}
	case vetoed:
		return refuse("hook "+hook.Command, "a hook denied this call: "+cmp.Or(strings.TrimSpace(string(hook.Output)), "it gave no reason"))
	case call.Checked != nil && call.Checked.Cut:
		return Record{receipt(events.OutcomeSkipped, textHookCut)}
	case verdict.Action == guard.Allow:
		return Start{{Call: i, Tool: call.Tool, Rule: events.Text(verdict.Rule)}}
	case s.Settings.Permissions.OnAsk == events.OnAskDeny:
		return refuse(verdict.Rule+", on-ask deny", "this call needs an approval ("+verdict.Rule+"), and this run has nobody to ask")
	default:
		return Propose{events.ApprovalRequested{
			ID: s.Session.Operation(s.Run, s.Turns, i).Approval(call.Tool, call.Arguments), Call: i, Tool: call.Tool, Arguments: call.Arguments,
			Rule: events.Text(verdict.Rule), Reason: events.Text(verdict.Reason), Always: verdict.Always,
		}}
	}
}

// veto returns the hook that denied a call, if one did.
func veto(checked *events.HookFinished) (events.HookResult, bool) {
	if checked == nil || checked.Cut || len(checked.Runs) == 0 {
		return events.HookResult{}, false
	}
	last := checked.Runs[len(checked.Runs)-1]
	// Earlier versions recorded only the exit status.
	return last, last.Decision == events.HookDeny || last.Decision == events.HookStop || last.Exit == events.HookDenies || last.Unfinished()
}

// withHooks lets the hooks of a call ask about it, or allow what only the mode would ask about. A
// hook that may not run, since its project is not trusted, leaves the check to the user.
func withHooks(s *projections.State, i int, verdict guard.Verdict) guard.Verdict {
	if verdict.Action == guard.Deny {
		return verdict
	}
	if _, untrusted := hooksFor(s, events.HookStarted{On: events.OnBeforeTool, Call: i}); len(untrusted) > 0 {
		return guard.Verdict{Action: guard.Ask, Rule: "untrusted hook in " + untrusted[0].Untrusted,
			Reason: "A hook would check this call, and does not run in a project that is not trusted. `spool trust` lets it run, and --skip-hooks goes on without it."}
	}
	checked := s.Reply.Calls[i].Checked
	if checked == nil {
		return verdict
	}
	if run, asks := checked.Decided(events.HookAsk); asks {
		return guard.Verdict{Action: guard.Ask, Rule: "hook " + run.Command, Reason: string(run.Output)}
	}
	if run, allows := checked.Decided(events.HookAllow); allows && verdict.Action == guard.Ask && verdict.Rule == "mode "+string(s.Settings.Mode) {
		return guard.Verdict{Action: guard.Allow, Rule: "hook " + run.Command}
	}
	return verdict
}

func toolNames(specs []events.ToolSpec) string {
	if len(specs) == 0 {
		return "none"
	}
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}
