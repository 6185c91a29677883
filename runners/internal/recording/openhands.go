package recording

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/spool-runtime/spool/events"
)

// handsEvent is an action or an observation of OpenHands before its SDK.
type handsEvent struct {
	ID     stringOrJSON    `json:"id"`
	Source string          `json:"source"`
	Action string          `json:"action"`
	Args   json.RawMessage `json:"args"`

	Observation string `json:"observation"`
	// Cause is the id of the action that was observed.
	Cause   stringOrJSON    `json:"cause"`
	Content content         `json:"content"`
	Extras  json.RawMessage `json:"extras"`
	Success *bool           `json:"success"`

	Call struct {
		ID       stringOrJSON `json:"tool_call_id"`
		Name     stringOrJSON `json:"function_name"`
		Response completion   `json:"model_response"`
	} `json:"tool_call_metadata"`
}

type handsArgs struct {
	Content      stringOrJSON    `json:"content"`
	ImageURLs    []unread        `json:"image_urls"`
	Thought      stringOrJSON    `json:"thought"`
	FinalThought stringOrJSON    `json:"final_thought"`
	Tools        json.RawMessage `json:"tools"`
}

type handsExtras struct {
	Formatted events.Text `json:"formatted_output_and_error"`
	Metadata  struct {
		Prefix events.Text `json:"prefix"`
		Suffix events.Text `json:"suffix"`
	} `json:"metadata"`
}

type handsReader struct {
	*builder
	// calls maps an action's id to its call's id.
	calls map[stringOrJSON]stringOrJSON
	// awaited holds the calls of the last response whose actions are still to come.
	// The response's id is not enough, as some servers give all responses the same.
	responseID stringOrJSON
	awaited    map[stringOrJSON]bool
}

func readOpenHands(b *builder, values []value) error {
	if slices.ContainsFunc(values, func(v value) bool { return outlineOf(v).hasString("kind") }) {
		return each(b, values, func(e sdkEvent) { e.read(b) })
	}
	r := handsReader{builder: b, calls: map[stringOrJSON]stringOrJSON{}}
	return each(b, values, func(e handsEvent) {
		switch {
		case e.Action != "":
			r.readAction(e)
		case e.Observation != "":
			r.readObservation(e)
		default:
			b.repairs[foreignItem]++
		}
	})
}

func (r *handsReader) readAction(e handsEvent) {
	args := optional[handsArgs](e.Args)
	switch {
	case len(e.Call.Response.Choices) > 0:
		r.readResponse(e)
		r.say(events.Text(args.FinalThought))
	case e.Action == "null" || e.Action == "change_agent_state" || e.Action == "recall":
	case e.Action == "system":
		r.system(events.Text(args.Content))
		r.define(args.Tools)
	case e.Action == "message" && e.Source == "agent":
		r.reply()
		r.say(events.Text(args.Content))
	case e.Action == "message":
		said := plain(args.Content)
		for range args.ImageURLs {
			said = append(said, part{Type: "image"})
		}
		said.readAsUser(r.builder)
	case e.Action == "condensation" || e.Source != "agent":
		r.repairs[foreignItem]++
	case e.Action == "finish":
		r.reply()
		r.say(events.Text(args.Thought))
		r.say(events.Text(args.FinalThought))
	default:
		r.repairs[textAction]++
		r.calls[e.ID] = cmp.Or(e.Call.ID, "action_"+e.ID)
		r.reply()
		r.say(events.Text(args.Thought))
		r.call(r.calls[e.ID], cmp.Or(e.Call.Name, stringOrJSON(e.Action)), stringOrJSON(e.Args))
	}
}

// readResponse reads the model's own reply, of which every action that it led
// to has a copy. The action's arguments are OpenHands' translation, and are not used.
func (r *handsReader) readResponse(e handsEvent) {
	response := e.Call.Response
	if response.ID != r.responseID || !r.awaited[e.Call.ID] {
		r.reply()
		response.readAsReply(r.builder)
		r.responseID, r.awaited = response.ID, map[stringOrJSON]bool{}
		for _, call := range response.Choices[0].Message.ToolCalls {
			r.awaited[call.ID] = true
		}
	}
	delete(r.awaited, e.Call.ID)
	r.calls[e.ID] = e.Call.ID
}

func (r *handsReader) readObservation(e handsEvent) {
	id := cmp.Or(e.Call.ID, r.calls[e.Cause])
	if e.Observation == "agent_state_changed" || (id == "" && e.Observation == "null") {
		return
	}
	if id == "" && e.Observation == "recall" {
		r.repairs[foreignItem]++
		return
	}
	extras := optional[handsExtras](e.Extras)
	output := extras.Metadata.Prefix + cmp.Or(e.Content.text(r.builder), extras.Formatted) + extras.Metadata.Suffix
	outcome := outcomeOf(e.Observation == "error" || (e.Success != nil && !*e.Success))
	if e.Observation == "user_rejected" {
		outcome = events.OutcomeRefused
	}
	// An id of its own keeps an observation that no call caused from being paired by position.
	r.result(cmp.Or(id, "observation_"+e.ID), output, outcome)
}
