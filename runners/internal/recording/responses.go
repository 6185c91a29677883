package recording

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// Every kind of call in the Responses API has the type KIND_call, and its result KIND_call_output.
const (
	callSuffix   = "_call"
	outputSuffix = "_call_output"
)

// responsesItem is an input or output item of OpenAI's Responses API.
type responsesItem struct {
	chatMessage
	Type    string  `json:"type"`
	Summary content `json:"summary"`

	ID        stringOrJSON `json:"id"`
	CallID    stringOrJSON `json:"call_id"`
	Name      stringOrJSON `json:"name"`
	Arguments stringOrJSON `json:"arguments"`
	// Action, Operation and Input take the place of Arguments in calls that are not functions.
	Action    stringOrJSON `json:"action"`
	Operation stringOrJSON `json:"operation"`
	Input     stringOrJSON `json:"input"`

	Output content      `json:"output"`
	Error  content      `json:"error"`
	Status stringOrJSON `json:"status"`

	at location
}

func (it responsesItem) isCall() bool   { return strings.HasSuffix(it.Type, callSuffix) }
func (it responsesItem) isResult() bool { return strings.HasSuffix(it.Type, outputSuffix) }
func (it responsesItem) callID() stringOrJSON {
	return cmp.Or(it.CallID, it.ID)
}

func (it responsesItem) isFromModel() bool {
	return it.isCall() || it.Type == "reasoning" || it.role() == "assistant"
}

func readResponses(b *builder, values []value) error {
	var items []responsesItem
	err := each(b, values, func(it responsesItem) {
		if it.Role == "" && !it.isFromModel() && !it.isResult() {
			b.repairs[foreignItem]++
			return
		}
		it.at = b.at
		items = append(items, it)
	})
	if err != nil {
		return err
	}
	for len(items) > 0 {
		var fromModel, toModel []responsesItem
		fromModel, items = cutWhile(items, responsesItem.isFromModel)
		toModel, items = cutWhile(items, func(it responsesItem) bool { return !it.isFromModel() })
		readModelItems(b, fromModel, toModel)
		for _, it := range toModel {
			b.at = it.at
			if it.isResult() {
				it.readResult(b)
			} else {
				it.read(b)
			}
		}
	}
	return nil
}

func cutWhile(items []responsesItem, keep func(responsesItem) bool) (head, rest []responsesItem) {
	n := slices.IndexFunc(items, func(it responsesItem) bool { return !keep(it) })
	if n < 0 {
		return items, nil
	}
	return items[:n], items[n:]
}

// readModelItems reads an unbroken run of the model's items. Nothing marks where
// a reply ends, so the run is one reply, unless words follow calls that none of
// the next results answers: the model spoke again after those results were lost.
func readModelItems(b *builder, run, next []responsesItem) {
	answered := map[stringOrJSON]bool{}
	for _, it := range next {
		if it.isResult() {
			answered[it.callID()] = true
		}
	}
	var called, awaited bool
	for i, it := range run {
		b.at = it.at
		if i == 0 || (called && !awaited && !it.isCall()) {
			b.reply()
			called = false
		}
		switch {
		case it.isCall():
			called, awaited = true, awaited || answered[it.callID()]
			it.readCall(b)
		case it.Type == "reasoning":
			b.think(it.Summary.text(b))
			b.think(it.Content.text(b))
		default:
			it.readAsReply(b)
		}
	}
}

func (it responsesItem) readCall(b *builder) {
	name, arguments := it.Name, cmp.Or(it.Arguments, it.Action, it.Operation)
	switch {
	case it.Type == "custom_tool_call":
		b.repairs[freeFormInput]++
		arguments = oneArgument("input", it.Input)
	case it.Type != "function_call" && name == "":
		name = stringOrJSON(strings.TrimSuffix(it.Type, callSuffix))
	}
	b.call(it.callID(), name, arguments)
	// A call that the provider ran itself carries its own result.
	if it.Output != nil || it.Error != nil {
		it.readResult(b)
	}
}

func (it responsesItem) readResult(b *builder) {
	outcome := outcomeOf(it.Error != nil || it.IsError || it.Status == "failed")
	if it.Status == "incomplete" {
		outcome = events.OutcomeInterrupted
	}
	b.result(it.callID(), slices.Concat(it.Output, it.Error).text(b), outcome)
}

// readRollout reads a NeMo Gym rollout: a request, and a response whose output
// is the rest of the conversation.
func readRollout(b *builder, v value) error {
	rollout, err := decode[struct {
		Request  envelope `json:"responses_create_params"`
		Response envelope `json:"response"`
	}](v)
	if err != nil {
		return err
	}
	b.format = FormatRollout
	request, response := rollout.Request, rollout.Response
	b.nameModel(response.Model)
	request.readSettings(b)
	b.define(response.Tools)
	b.task = events.Text(optional[struct {
		Problem string `json:"problem_statement"`
	}](request.Metadata).Problem)
	b.checkSize("the problem statement", len(b.task))

	if err := readResponses(b, slices.Concat(request.inputItems(b), listOf("output", response.Output))); err != nil {
		return err
	}
	countTotal(b, response.Usage)
	return nil
}

// countTotal uses a count for the whole file only if there is one reply. Given
// to one reply of several, it would pass for the size of that reply's context.
func countTotal(b *builder, total json.RawMessage) {
	if len(b.drafts) == 1 {
		b.count(usageOf(total))
	}
}
