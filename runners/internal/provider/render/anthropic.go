package render

import (
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

const (
	breakpoint     = `,"cache_control":{"type":"ephemeral"}`
	anthropicMaxID = 64
)

func anthropic(req model.Request, revision int) []byte {
	w := writerFor(req)
	w.put(`{"model":`).quote(req.Model.Name()).put(`,"stream":true`)
	breakpoints := 1
	if revision >= 2 {
		anthropicReasoning(w, req.Reasoning)
		// The cache is searched for only 20 blocks back from a breakpoint, and one turn can have more.
		breakpoints = 2
	}
	if len(req.Tools) > 0 {
		w.put(`,"tools":[`)
		for _, t := range req.Tools {
			w.item("{").tool(t, "input_schema").put("}")
		}
		w.put("]")
	}
	if system := systemOf(req); len(system) > 0 {
		w.put(`,"system":[`)
		for i, segment := range system {
			w.item(`{"type":"text","text":`).text(segment)
			if i == 0 && !blank(req.System) {
				w.put(breakpoint)
			}
			w.put("}")
		}
		w.put("]")
	}
	w.put(`,"messages":[`)
	turns := turnsOf(req, wordIDs(anthropicMaxID))
	for i, t := range turns {
		if i > 0 {
			anthropicReply(w, t.reply)
		}
		anthropicAnswer(w, t, i >= len(turns)-breakpoints)
	}
	maxTokens := req.MaxTokens
	if maxTokens <= 0 {
		maxTokens = anthropicMaxTokens(req.Model)
	}
	return w.put(`],"max_tokens":`).number(maxTokens).put("}").buf
}

func anthropicReasoning(w *writer, r events.Reasoning) {
	switch {
	case r.Budget > 0:
		w.put(`,"thinking":{"type":"enabled","budget_tokens":`).number(r.Budget).put("}")
	case r.Visible:
		w.put(`,"thinking":{"type":"adaptive","display":"summarized"}`)
	}
	if r.Effort != "" {
		w.put(`,"output_config":{"effort":`).quote(string(r.Effort)).put("}")
	}
}

func anthropicReply(w *writer, reply []block) {
	w.item(`{"role":"assistant","content":[`)
	for _, b := range reply {
		// Thinking with no signature matches no case: the API would refuse it.
		switch {
		case b.kind == events.BlockText:
			w.item(`{"type":"text","text":`).text(b.text).put("}")
		case b.kind == events.BlockCall:
			w.item(`{"type":"tool_use","id":`).quote(b.id).put(`,"name":`).quote(b.tool).member("input", b.arguments).put("}")
		case b.opaque.redacted != "":
			w.item(`{"type":"redacted_thinking"`).member("data", b.opaque.redacted).put("}")
		case b.opaque.signature != "":
			w.item(`{"type":"thinking","thinking":`).text(b.text).member("signature", b.opaque.signature).put("}")
		}
	}
	w.put("]}")
}

// anthropicAnswer writes one user message, because results must all be in the
// message after their calls, ahead of any text.
func anthropicAnswer(w *writer, t turn, cached bool) {
	left := len(t.results) + len(t.prompts)
	endBlock := func() {
		left--
		if left == 0 && cached {
			w.put(breakpoint)
		}
		w.put("}")
	}
	w.item(`{"role":"user","content":[`)
	for _, r := range t.results {
		w.item(`{"type":"tool_result","tool_use_id":`).quote(r.id).put(`,"content":`).resultContent(anthropicParts, r)
		if r.failed {
			w.put(`,"is_error":true`)
		}
		endBlock()
	}
	for _, prompt := range t.prompts {
		w.namedParts(anthropicParts, prompt.parts)
		w.item(`{"type":"text","text":`).text(prompt.text)
		endBlock()
	}
	w.put("]}")
}

// anthropicMaxTokens is the bound of a request that has none. The API has no
// default, and refuses a bound above the model's own.
func anthropicMaxTokens(ref events.ModelRef) int {
	switch {
	case nameHas(ref, "claude-3-5-", "claude-3.5-"):
		return 8192
	case nameHas(ref, "claude-3-opus", "claude-3-sonnet", "claude-3-haiku"):
		return 4096
	}
	return 32000
}
