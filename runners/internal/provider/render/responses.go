package render

import (
	"cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

const (
	responsesMaxID = 64
	// ResponsesMinTokens is the lowest max_output_tokens that the API accepts.
	ResponsesMinTokens = 16
)

func responses(req model.Request, version events.Renderer) []byte {
	w := writerFor(req)
	w.put(`{"model":`).quote(req.Model.Name()).put(`,"stream":true,"store":false`)
	// Models that do not reason refuse to be asked for their reasoning.
	if !nameHas(req.Model, "gpt-3.5", "gpt-4", "gpt-5-chat") {
		w.put(`,"include":["reasoning.encrypted_content"]`)
	}
	if version == ResponsesV3 {
		responsesReasoning(w, req.Reasoning)
		w.plainText("prompt_cache_key", events.Text(req.CacheKey))
	}
	if len(req.Tools) > 0 {
		w.put(`,"tools":[`)
		for _, t := range req.Tools {
			// Strict is the default, and makes every optional argument required.
			w.item(`{"type":"function",`).tool(t, "parameters").put(`,"strict":false}`)
		}
		w.put("]")
	}
	w.put(`,"input":[`)
	for _, segment := range systemOf(req) {
		w.item(`{"type":"message","role":"system","content":`).text(segment).put("}")
	}
	for _, t := range turnsOf(req, wordIDs(responsesMaxID)) {
		responsesReply(w, t, version == ResponsesV1)
		for _, r := range t.results {
			w.item(`{"type":"function_call_output","call_id":`).quote(r.id).put(`,"output":`).resultContent(responsesParts, r).put("}")
		}
		for _, prompt := range t.prompts {
			w.item(`{"type":"message","role":"user","content":`).promptContent(responsesParts, prompt).put("}")
		}
	}
	w.put("]")
	if req.MaxTokens > 0 {
		w.put(`,"max_output_tokens":`).number(max(req.MaxTokens, ResponsesMinTokens))
	}
	return w.put("}").buf
}

func responsesReasoning(w *writer, r events.Reasoning) {
	switch {
	case r.Effort != "" && r.Visible:
		w.put(`,"reasoning":{"effort":`).quote(string(r.Effort)).put(`,"summary":"auto"}`)
	case r.Effort != "":
		w.put(`,"reasoning":{"effort":`).quote(string(r.Effort)).put("}")
	case r.Visible:
		w.put(`,"reasoning":{"summary":"auto"}`)
	}
}

// responsesReply sends reasoning without its id only if nameless says so.
func responsesReply(w *writer, t turn, nameless bool) {
	named := keepsItemIDs(t)
	for _, b := range t.reply {
		// Reasoning that is not encrypted matches no case: it could only be
		// referred to, and the server has stored nothing.
		switch {
		case b.kind == events.BlockText && named:
			w.item(`{"type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":`)
			w.text(b.text).put(`,"annotations":[]}]`).member("phase", b.opaque.phase)
		case b.kind == events.BlockText:
			w.item(`{"type":"message","role":"assistant","content":`).text(b.text).member("phase", b.opaque.phase)
		case b.kind == events.BlockCall:
			w.item(`{"type":"function_call","call_id":`).quote(b.id).put(`,"name":`).quote(b.tool)
			w.put(`,"arguments":`).quote(wellFormed(b.arguments))
		case b.opaque.encryptedContent != "" && (nameless || named && b.opaque.id != ""):
			w.item(`{"type":"reasoning"`).member("summary", cmp.Or(b.opaque.summary, "[]"))
			w.member("encrypted_content", b.opaque.encryptedContent)
		default:
			continue
		}
		if named {
			w.member("id", b.opaque.id)
		}
		w.put("}")
	}
}

// keepsItemIDs reports whether a reply has reasoning and can go back whole. The
// API refuses an item that has its id but has lost the item next to it, so the
// items of a reply are sent all with their ids or all without.
func keepsItemIDs(t turn) bool {
	reasoned := false
	for _, b := range t.reply {
		if b.kind == events.BlockThinking {
			if b.opaque.encryptedContent == "" {
				return false
			}
			reasoned = true
		}
	}
	return reasoned && t.verbatim
}
