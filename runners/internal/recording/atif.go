package recording

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// atifStep is a step of the Agent Trajectory Interchange Format.
type atifStep struct {
	Source    string       `json:"source"`
	Model     stringOrJSON `json:"model_name"`
	Message   content      `json:"message"`
	Reasoning content      `json:"reasoning_content"`
	ToolCalls []struct {
		ToolCallID   stringOrJSON `json:"tool_call_id"`
		FunctionName stringOrJSON `json:"function_name"`
		// Exporters other than Harbor's use the names of Chat Completions.
		ID stringOrJSON `json:"id"`
		function
		Extra json.RawMessage `json:"extra"`
	} `json:"tool_calls"`
	Observation atifObservation `json:"observation"`
	Metrics     json.RawMessage `json:"metrics"`
	Extra       json.RawMessage `json:"extra"`
}

// atifObservation has Results in the standard form. In the other, it is itself
// one result, and its step's message names the call.
type atifObservation struct {
	Results []atifResult    `json:"results"`
	Type    stringOrJSON    `json:"type"`
	Content content         `json:"content"`
	Result  json.RawMessage `json:"result"`
}

type atifResult struct {
	SourceCallID stringOrJSON    `json:"source_call_id"`
	Content      content         `json:"content"`
	Subagent     stringOrJSON    `json:"subagent_trajectory_ref"`
	IsError      bool            `json:"is_error"`
	Extra        json.RawMessage `json:"extra"`
}

// atifExtra is what exporters note about things for which ATIF has no field.
type atifExtra struct {
	IsError       bool `json:"is_error"`
	ResultIsError bool `json:"tool_result_is_error"`
	IsSidechain   bool `json:"is_sidechain"`
	Context       struct {
		Type string `json:"type"`
	} `json:"context_management"`
	// Spool is what Spool's own export keeps of a reply, a call, a result or a compaction.
	Spool struct {
		ID        *string        `json:"id"`
		Arguments *stringOrJSON  `json:"arguments"`
		Outcome   events.Outcome `json:"outcome"`
		Reason    events.Reason  `json:"reason"`
		Stop      events.Stop    `json:"stop"`
	} `json:"spool"`
}

func (e atifExtra) failed() bool { return e.IsError || e.ResultIsError }

// outcome is the one that Spool noted, if this version knows it.
func (e atifExtra) outcome(failed bool) events.Outcome {
	switch e.Spool.Outcome {
	case events.OutcomeRefused, events.OutcomeSkipped, events.OutcomeInterrupted, events.OutcomeUnknown:
		return e.Spool.Outcome
	}
	return outcomeOf(failed || e.failed())
}

func readATIF(b *builder, v value) error {
	file, err := decode[struct {
		Agent     json.RawMessage   `json:"agent"`
		Steps     []json.RawMessage `json:"steps"`
		Continued stringOrJSON      `json:"continued_trajectory_ref"`
	}](v)
	if err != nil {
		return err
	}
	steps := numbered("steps item", file.Steps)
	if len(steps) > 0 && !slices.ContainsFunc(steps, func(s value) bool { return outlineOf(s).hasString("source") }) {
		return errUnknownFormat
	}
	b.format = FormatATIF
	agent := optional[struct {
		ModelName stringOrJSON    `json:"model_name"`
		Model     stringOrJSON    `json:"model"`
		Tools     json.RawMessage `json:"tool_definitions"`
	}](file.Agent)
	b.nameModel(cmp.Or(agent.ModelName, agent.Model))
	b.define(agent.Tools)
	if file.Continued != "" {
		b.repairs[continuedElsewhere]++
	}
	return each(b, steps, func(s atifStep) { s.read(b) })
}

func (s atifStep) read(b *builder) {
	extra := optional[atifExtra](s.Extra)
	switch {
	case extra.IsSidechain:
		b.repairs[sideChain]++
		return
	// Another agent's file may open with a summary, which is then all that is left of the task.
	case s.Source == "system" && extra.Context.Type == "compaction" && (len(b.drafts) > 0 || extra.Spool.Reason != ""):
		b.repairs[compaction]++
		return
	case s.Source == "agent" || s.Source == "assistant":
		s.readReply(b)
	case s.Observation.Type == "tool_result":
		s.readLoneResult(b)
		return
	case s.Source == "user":
		s.Message.readAsUser(b)
	case s.Source == "system":
		b.system(s.Message.text(b))
	default:
		b.otherRole(s.Message.text(b))
	}
	results := s.Observation.Results
	if len(results) == 0 && s.Observation.Content != nil {
		results = []atifResult{{Content: s.Observation.Content}}
	}
	for _, r := range results {
		output := cmp.Or(r.Content.text(b), events.Text(r.Subagent))
		// A system step observes its own work, such as a summary, unless it names a call.
		if s.Source == "system" && r.SourceCallID == "" {
			b.otherRole(output)
			continue
		}
		failed := r.IsError || (len(results) == 1 && extra.failed())
		b.result(r.SourceCallID, output, optional[atifExtra](r.Extra).outcome(failed))
	}
}

func (s atifStep) readReply(b *builder) {
	b.reply()
	b.nameModel(s.Model)
	b.count(usageOf(s.Metrics))
	switch stop := optional[atifExtra](s.Extra).Spool.Stop; stop {
	case events.StopLength, events.StopRefusal, events.StopUnknown:
		b.current().stop = stop
	}
	b.think(s.Reasoning.text(b))
	s.Message.readAsReply(b)
	for _, c := range s.ToolCalls {
		original := optional[atifExtra](c.Extra).Spool
		b.call(cmp.Or(c.ToolCallID, c.ID), cmp.Or(c.FunctionName, c.Name), *cmp.Or(original.Arguments, &c.Arguments))
		if original.ID != nil {
			b.restoreID(*original.ID)
		}
	}
}

func (s atifStep) readLoneResult(b *builder) {
	result := optional[struct {
		Success *bool        `json:"success"`
		Output  stringOrJSON `json:"output"`
		Error   stringOrJSON `json:"error"`
	}](s.Observation.Result)
	message := s.Message.text(b)
	id, named := strings.CutPrefix(string(message), "Tool result for ")
	if !named {
		id = ""
		b.otherRole(message)
	}
	output := cmp.Or(s.Observation.Content.text(b), events.Text(result.Output), events.Text(result.Error))
	b.result(trimmed(stringOrJSON(id)), output, outcomeOf(result.Success != nil && !*result.Success))
}
