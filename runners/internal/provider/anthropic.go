package provider

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// anthropicEvent is any event of a Messages stream, or a whole message.
type anthropicEvent struct {
	Type    string          `json:"type"`
	Error   json.RawMessage `json:"error"`
	Message struct {
		Usage anthropicUsage `json:"usage"`
	} `json:"message"`
	Index        int            `json:"index"`
	ContentBlock anthropicBlock `json:"content_block"`
	Delta        struct {
		Text        string `json:"text"`
		Thinking    string `json:"thinking"`
		Signature   string `json:"signature"`
		PartialJSON string `json:"partial_json"`
		anthropicStop
	} `json:"delta"`
	Usage   anthropicUsage   `json:"usage"`
	Content []anthropicBlock `json:"content"`
	anthropicStop
}

type anthropicStop struct {
	Reason  string `json:"stop_reason"`
	Details struct {
		Category    string `json:"category"`
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

type anthropicBlock struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Thinking  string          `json:"thinking"`
	Signature string          `json:"signature"`
	Data      string          `json:"data"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
}

type anthropicUsage struct {
	// Input leaves out what was read from the cache or written to it.
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

type anthropicDecoder struct {
	*draft
	// open holds the newest block at each index: nil for a kind that is not kept.
	open    map[int]*part
	counted anthropicUsage
}

func newAnthropicDecoder(d *draft) decoder {
	return &anthropicDecoder{draft: d, open: map[int]*part{}}
}

func (a *anthropicDecoder) event(data []byte) (bool, *fault) {
	ev, f := decode[anthropicEvent](data)
	if f != nil {
		return false, f
	}
	if ev.Type == "error" || present(ev.Error) {
		return false, reported(data)
	}
	switch ev.Type {
	case "message_start":
		a.count(ev.Message.Usage)
	case "content_block_start":
		a.open[ev.Index] = a.start(ev.ContentBlock)
	case "content_block_delta":
		p, started := a.open[ev.Index]
		if !started {
			return false, &fault{code: events.CodeBrokenStream, retryable: true, what: "sent part of a block that it never started"}
		}
		if p != nil {
			a.write(p, cmp.Or(ev.Delta.Text, ev.Delta.Thinking, ev.Delta.PartialJSON))
			p.opaque.Signature += a.keep(ev.Delta.Signature)
		}
	case "message_delta":
		a.count(ev.Usage)
		a.finish(ev.Delta.anthropicStop)
	case "message_stop":
		return true, nil
	}
	return false, nil
}

func (a *anthropicDecoder) end(bool) bool { return false }

func (a *anthropicDecoder) document(data []byte) (bool, *fault) {
	message, f := decode[anthropicEvent](data)
	if f != nil || message.Content == nil {
		return false, f
	}
	for _, b := range message.Content {
		a.start(b)
	}
	a.count(message.Usage)
	a.finish(message.anthropicStop)
	return true, nil
}

func (a *anthropicDecoder) start(b anthropicBlock) *part {
	var p *part
	switch b.Type {
	case "text":
		p = a.add(events.BlockText)
		a.write(p, b.Text)
	case "thinking", "redacted_thinking":
		p = a.add(events.BlockThinking)
		a.write(p, b.Thinking)
		p.opaque.Signature, p.opaque.Redacted = a.keep(b.Signature), a.keep(b.Data)
	case "tool_use":
		p = a.add(events.BlockCall)
		p.id, p.tool = a.keep(b.ID), a.keep(b.Name)
		// In a stream the input is an empty object, which the deltas replace.
		var input map[string]json.RawMessage
		if json.Unmarshal(b.Input, &input) == nil && len(input) > 0 {
			a.write(p, string(b.Input))
		}
	}
	return p
}

// count takes running totals, of which an event may leave any out.
func (a *anthropicDecoder) count(u anthropicUsage) {
	c := &a.counted
	c.Input, c.Output = cmp.Or(u.Input, c.Input), cmp.Or(u.Output, c.Output)
	c.CacheRead, c.CacheWrite = cmp.Or(u.CacheRead, c.CacheRead), cmp.Or(u.CacheWrite, c.CacheWrite)
	a.usage = events.Usage{
		InputTokens:      c.Input + c.CacheRead + c.CacheWrite,
		OutputTokens:     c.Output,
		CacheReadTokens:  c.CacheRead,
		CacheWriteTokens: c.CacheWrite,
	}
}

func (a *anthropicDecoder) finish(stop anthropicStop) {
	switch stop.Reason {
	case "", "end_turn", "tool_use", "stop_sequence":
	case "max_tokens", "model_context_window_exceeded":
		a.stopAs(events.StopLength, "")
	case "refusal":
		a.stopAs(events.StopRefusal, strings.Trim(stop.Details.Category+": "+stop.Details.Explanation, ": "))
	case "pause_turn":
		a.stopAs(events.StopPause, "")
	default:
		a.stopAs(events.StopUnknown, stop.Reason)
	}
}
