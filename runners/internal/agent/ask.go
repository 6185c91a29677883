package agent

import (
	"cmp"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/prompt"
	"github.com/spool-runtime/spool/runners/internal/provider"
	"github.com/spool-runtime/spool/runners/internal/provider/catalog"
	"github.com/spool-runtime/spool/runners/model"
)

const (
	// minReply is the least that max_tokens is lowered to, and the step in which it is.
	minReply = 256
	// assumedReply stands for a bound on the reply that only the provider knows.
	assumedReply = 8192
	// assumedThinking is the room for thinking before a short reply.
	assumedThinking = 12288
)

// sketch is a decision of several events, each of which sees the state after the last.
type sketch struct {
	// State is the session's own until the first event is added.
	*projections.State
	plan Plan
	// llm is the model to ask. If that is a fallback, the state has it as the model of its settings.
	llm      model.Model
	fallback bool
	redactor *guard.Redactor
}

func (a *Agent) sketch(s *projections.State) *sketch {
	return &sketch{State: s, llm: a.model, redactor: a.guard.Redactor}
}

func (k *sketch) add(list ...events.Payload) {
	for _, data := range list {
		if data = k.redactor.Payload(data); len(k.plan.Record) == 0 {
			k.State = k.Draft()
		}
		k.Record(events.Event{Data: data})
		k.plan.Record = append(k.plan.Record, data)
	}
}

// fail drops the sketch and ends the run.
func fail(code events.Code, format string, args ...any) Plan {
	return Plan{Record: []events.Payload{*failure(code, format, args...)}, Intent: true}
}

// ask records all that the next request depends on, and then the intent to send it.
func (a *Agent) ask(s *projections.State, ref events.ModelRef) Plan {
	k := a.sketch(s)
	if ref != s.Settings.Model {
		if err := a.fallBack(k, ref); err != nil {
			return fail(events.CodeNoModel, "%v", err)
		}
	}
	if p, ok := a.model.(*playback); ok && k.Asked <= k.Turns {
		k.add(p.inputs(k.ModelTurns)...)
	}
	built, err := a.prompt(k.State)
	if err != nil {
		return fail(events.CodeBadPrompt, "%v", err)
	}
	// Most turns change nothing, and are spared the search for secrets.
	if !samePrompt(built, k.Prompt) && !samePrompt(k.redactor.Payload(built).(events.PromptBuilt), k.Prompt) {
		k.add(built)
	}
	if k.Context.Fresh {
		k.add(a.builtinMemory(k.State)...)
	}
	if skipped := skipReason(k, s); skipped != nil {
		return a.passOver(k, *skipped)
	}
	if reason := due(k.State); reason != "" {
		end, stop := a.compact(k, reason)
		if failure := failureIn(end); failure != nil && k.fallback {
			return a.passOver(k, unusable(k, *failure))
		}
		if stop {
			return end
		}
	}
	return a.intend(k, events.ModelRequested{MaxTokens: maxTokens(k.State, k.llm, k.Request.Overflowed), Attempt: k.Request.Attempts + 1})
}

// intentFor adds to an intent all that follows from the state and the model.
func intentFor(s *projections.State, llm model.Model, intent events.ModelRequested) events.ModelRequested {
	intent.Model, intent.Renderer = s.Settings.Model, rendererOf(llm)
	reasoning := events.Reasoning{Effort: s.Settings.Effort}
	if client, builtIn := llm.(*provider.Client); builtIn {
		intent.Server, reasoning = client.Server(), client.Reasoning(intent.Model, s.Settings.Effort, intent.MaxTokens)
		planPrefix(s, &intent, client.MaxTools())
	}
	rejected := s.StatusOf(intent.Model).Rejected
	if slices.Contains(rejected, events.FeatureVisibleThinking) {
		reasoning.Visible = false
	}
	if slices.Contains(rejected, events.FeatureEffort) {
		reasoning.Effort, reasoning.Budget = "", 0
	}
	if reasoning != (events.Reasoning{}) {
		intent.Reasoning = &reasoning
	}
	return intent
}

// intend ends a sketch with the intent to send a request.
func (a *Agent) intend(k *sketch, intent events.ModelRequested) Plan {
	intent = intentFor(k.State, k.llm, intent)
	if k.fallback {
		intent.Fallback = k.Settings.Profile
	}
	var err error
	if a.rendered, err = a.kit.render(k.State, k.llm, intent, a.sent); err != nil {
		return fail(events.CodeModel, "the request cannot be written for %s: %v", intent.Model, err)
	}
	intent.Digest = a.rendered.digest
	return Plan{Record: append(k.plan.Record, intent), Intent: true}
}

// prompt reads the workspace only at the start of a run, and when the settings change.
// The tools are always those of the runner at hand.
func (a *Agent) prompt(s *projections.State) (events.PromptBuilt, error) {
	if p, ok := a.model.(*playback); ok {
		return p.prompt(), nil
	}
	built := s.Prompt
	if s.Context.Fresh {
		var err error
		if built, err = a.kit.Prompt(s); err != nil {
			return built, err
		}
	}
	built.Tools = a.kit.offer(s, slices.ContainsFunc(built.Tools, func(t events.ToolSpec) bool { return t.Name == skillTool }), a.hub)
	warnings := a.guard.warnings
	if a.hub != nil {
		warnings = slices.Concat(warnings, a.hub.Warnings())
	}
	for _, warning := range warnings {
		if warning = events.Text(a.guard.Redactor.Text(string(warning))); !slices.Contains(built.Warnings, warning) {
			built.Warnings = append(slices.Clip(built.Warnings), warning)
		}
	}
	return built, nil
}

// Prompt builds what precedes the conversation, from the session's settings and files.
func (k *Kit) Prompt(s *projections.State) (events.PromptBuilt, error) {
	built, err := prompt.Build(Sources(s))
	tools := k.offer(s, built.HasSkills, nil)
	return events.PromptBuilt{System: built.System, Dynamic: built.Dynamic + treeNotes(s, tools), Tools: tools, Warnings: built.Warnings}, err
}

// Sources returns where a session's prompt comes from.
func Sources(s *projections.State) prompt.Sources {
	src := prompt.Sources{Workspace: string(s.Workspace), Settings: s.Settings}
	if src.Settings.Workspace = ""; s.Portable != nil {
		src.Settings.Workspace = events.WorkspacePortable
	}
	for _, root := range s.Roots {
		src.Roots = append(src.Roots, string(root))
	}
	return src
}

func samePrompt(a, b events.PromptBuilt) bool {
	return a.System == b.System && a.Dynamic == b.Dynamic && slices.Equal(a.Tools, b.Tools) && slices.Equal(a.Warnings, b.Warnings)
}

// maxTokens returns the bound on the reply: the user's or the model's, within the room that the context leaves.
// stuck says that the provider refused the request and no compaction can shrink it.
func maxTokens(s *projections.State, llm model.Model, stuck bool) int {
	known, status := s.Settings.Known(), s.StatusOf(s.Settings.Model)
	bound := 0
	if client, builtIn := llm.(*provider.Client); s.Settings.MaxTokens > 0 {
		bound = guard.Lower(s.Settings.MaxTokens, known.MaxOutput)
	} else if builtIn {
		bound = client.ReplyLimit(s.Settings.Model, known)
	}
	bound = guard.Lower(guard.Lower(bound, status.ReplyCap), status.MaxTokens)
	if s.Request.Overflows > 0 {
		bound = guard.Lower(bound, s.Request.Intent.MaxTokens)
	}
	// A --context-window below the model's own is about when to compact, and leaves the model its room.
	if window := guard.Lower(max(s.Window(), known.Window), status.Window); window > 0 && bound > 0 {
		used := min(s.Context.Tokens, projections.Threshold(window))
		// The margin is for the part of the context that is only an estimate.
		room := window - used - used/20
		bound = min(bound, max(room-room%minReply, minReply))
	}
	if stuck {
		bound = guard.Lower(bound, max(cmp.Or(bound, assumedReply)/2, minReply))
	}
	return bound
}

// withThinking raises the bound of a short reply for a model that thinks, since its thinking counts towards the bound.
func withThinking(ref events.ModelRef, bound int) int {
	if entry, _ := catalog.Find(ref); entry.Thinking == catalog.Adaptive {
		return guard.Lower(bound+assumedThinking, entry.MaxOutput)
	}
	return bound
}
