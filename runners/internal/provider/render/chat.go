package render

import (
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

// dialect is what differs between servers of Chat Completions.
type dialect struct {
	maxTokensMember string
	acceptsID       idRule
	// joined is how many of the segments System, Dynamic and Memory share the
	// first system message. Each of the others has its own.
	joined int
	// alternate keeps user and assistant strictly in turn, not counting calls
	// and their results.
	alternate bool

	// effort is the syntax before and after the level of effort, if the server is sent one.
	effort [2]string
	// cacheKey and cacheControl are the two ways to ask for caching.
	cacheKey, cacheControl bool
	// alwaysReasons gives every reply the member reasoning_content, and signsCalls gives its first call a signature.
	alwaysReasons, signsCalls bool
}

// unsigned is the placeholder that Gemini takes for a call that has no signature of its own.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// dialectOf is for the versions whose requests extend one another. Behind a gateway, only the model's name tells whose rules apply.
func dialectOf(version events.Renderer, ref events.ModelRef) dialect {
	d := compatibleDialect(ref)
	if version == ChatV2 {
		d = openAIDialect
		d.cacheKey = true
	}
	d.cacheControl = nameHas(ref, "anthropic/claude")
	if version == OpenRouterV1 { // it adapts a request to each provider by itself
		d.effort = [2]string{`,"reasoning":{"effort":`, "}"}
		return d
	}
	if nameHas(ref, "gpt-5", "gpt-6") {
		d.maxTokensMember = openAIDialect.maxTokensMember
	}
	d.effort = [2]string{`,"reasoning_effort":`, ""}
	d.alwaysReasons = version == DeepSeekV1 || nameHas(ref, "deepseek-v4")
	d.signsCalls = nameHas(ref, "gemini")
	return d
}

const chatMaxID = 40

// The values of dialect.joined.
const (
	joinPrompt = 2
	// joinAll is for chat templates that refuse a second system message.
	joinAll = 3
)

var openAIDialect = dialect{maxTokensMember: "max_completion_tokens", acceptsID: wordIDs(chatMaxID)}

func compatibleDialect(ref events.ModelRef) dialect {
	d := dialect{maxTokensMember: "max_tokens", acceptsID: compatibleID, joined: joinPrompt}
	if nameHas(ref, "mistral", "mixtral", "ministral", "magistral", "codestral", "devstral", "pixtral") {
		d.acceptsID, d.alternate, d.joined = mistralID, true, joinAll
	}
	if nameHas(ref, "gemma") {
		d.alternate, d.joined = true, joinAll
	}
	if nameHas(ref, "qwen") {
		d.joined = joinAll
	}
	return d
}

// compatibleID leaves a model's own ids alone, because some carry meaning: Kimi
// expects its "functions.add:0" back, and gateways hide signatures in long ones.
func compatibleID(id string, own bool) bool {
	if own {
		return id != "" && !strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' })
	}
	return isWord(id, chatMaxID)
}

func mistralID(id string, _ bool) bool {
	const length = 9
	return len(id) == length && isWord(id, length) && !strings.ContainsAny(id, "_-")
}

func chat(req model.Request, d dialect) []byte {
	w := writerFor(req)
	w.put(`{"model":`).quote(req.Model.Name()).put(`,"stream":true,"stream_options":{"include_usage":true}`)
	if req.Reasoning.Effort != "" && d.effort[0] != "" {
		w.put(d.effort[0]).quote(string(req.Reasoning.Effort)).put(d.effort[1])
	}
	if d.cacheKey {
		w.plainText("prompt_cache_key", events.Text(req.CacheKey))
	}
	if d.cacheControl {
		w.put(breakpoint)
	}
	if len(req.Tools) > 0 {
		w.put(`,"tools":[`)
		for _, t := range req.Tools {
			w.item(`{"type":"function","function":{`).tool(t, "parameters").put("}}")
		}
		w.put("]")
	}
	w.put(`,"messages":[`)
	segments := []events.Text{req.System, req.Dynamic, req.Memory}
	chatSystem(w, slices.DeleteFunc(segments[:d.joined], blank), true)
	chatSystem(w, slices.DeleteFunc(segments[d.joined:], blank), false)
	for i, t := range turnsOf(req, d.acceptsID) {
		if i > 0 {
			chatReply(w, t.reply, d)
		}
		chatAnswer(w, t, d)
	}
	w.put("]")
	if req.MaxTokens > 0 {
		w.put(",").quote(d.maxTokensMember).put(":").number(req.MaxTokens)
	}
	return w.put("}").buf
}

// chatAnswer sends the parts of results in a user's message after them, since a tool's message takes only text.
func chatAnswer(w *writer, t turn, d dialect) {
	var prompts []prompt
	for _, r := range t.results {
		w.item(`{"role":"tool","tool_call_id":`).quote(r.id).put(`,"content":`).text(r.output).put("}")
		if len(r.parts) > 0 {
			prompts = append(prompts, partsOfCall(r))
		}
	}
	prompts = append(prompts, t.prompts...)
	if len(prompts) == 0 {
		return
	}
	perMessage := 1
	if d.alternate {
		perMessage = len(prompts)
	}
	if d.alternate && len(t.results) > 0 {
		chatReply(w, []block{{kind: events.BlockText, text: noReply}}, d)
	}
	for joined := range slices.Chunk(prompts, perMessage) {
		w.item(`{"role":"user","content":`).promptContent(chatParts, joined...).put("}")
	}
}

func chatSystem(w *writer, texts []events.Text, join bool) {
	for len(texts) > 0 {
		n := 1
		if join {
			n = len(texts)
		}
		w.item(`{"role":"system","content":`).text(texts[:n]...).put("}")
		texts = texts[n:]
	}
}

func chatReply(w *writer, reply []block, d dialect) {
	// The content is "" and not null beside calls: some templates fail on null.
	w.item(`{"role":"assistant","content":"`)
	for _, b := range reply {
		if b.kind == events.BlockText {
			w.escape(string(b.text))
		}
	}
	w.put(`"`)
	first := reply[0]
	if first.kind == events.BlockThinking {
		chatThinking(w, first)
	}
	if d.alwaysReasons && first.opaque.field != `"reasoning_content"` {
		w.put(`,"reasoning_content":""`)
	}
	open := false
	for _, b := range reply {
		if b.kind != events.BlockCall {
			continue
		}
		if !open {
			w.put(`,"tool_calls":[`)
			open = true
			if d.signsCalls && b.opaque.extraContent == "" {
				b.opaque.extraContent = unsigned
			}
		}
		w.item(`{"id":`).quote(b.id).put(`,"type":"function","function":{"name":`).quote(b.tool)
		w.put(`,"arguments":`).quote(wellFormed(b.arguments)).put("}")
		w.member("extra_content", b.opaque.extraContent).put("}")
	}
	if open {
		w.put("]")
	}
	w.put("}")
}

// chatThinking returns thinking in the member it came in, since strict servers
// refuse the members of others.
func chatThinking(w *writer, b block) {
	switch b.opaque.field {
	case `"reasoning_content"`, `"reasoning"`:
		w.put(",").value(b.opaque.field).put(":").text(b.text)
	}
	w.member("reasoning_details", b.opaque.reasoningDetails).member("extra_content", b.opaque.extraContent)
}
