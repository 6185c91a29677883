package inference

import (
	"context"
	"crypto/sha256"
	"hash"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/provider/render"
	"github.com/spool-runtime/spool/runners/model"
)

// memoryHeader starts the working-memory slot.
const memoryHeader = "[WORKING MEMORY]\n"

// RequestOf returns the request that an intent stands for, from the state just
// before it. Recorded digests depend on it, so its results never change.
func RequestOf(s *projections.State, intent events.ModelRequested) model.Request {
	head, prefix := s.Head(), s.PrefixOf(intent, s.At()+1)
	tools := slices.Clip(head.Prompt.Tools)
	if prefix.At != 0 {
		head, tools = prefix.Head, prefix.Declared()
	}
	req := model.Request{
		Model: intent.Model, MaxTokens: intent.MaxTokens, Turn: s.Turns + 1, PrefixAt: prefix.At, CacheKey: prefix.CacheKey,
		System: head.Prompt.System, Dynamic: head.Prompt.Dynamic, Tools: tools,
		Tokens: s.Context.Tokens, Window: s.Window(),
	}
	if head.Memory != "" {
		req.Memory = memoryHeader + head.Memory
	}
	if intent.Reasoning != nil {
		req.Reasoning = *intent.Reasoning
	}
	if intent.Extends {
		req.Tokens += s.Growth(intent.Update)
	}
	if v := intent.Verify; v != nil {
		n := min(max(v.Messages, 0), len(s.Messages))
		cut := prefix.Interleave(s.Messages[:n], s.IndexOf(n))
		req.Messages = append(slices.Clip(cut), projections.Message{Role: projections.RoleUser, Content: v.Instruction})
		req.Tokens = 0 // it is not the context's size
	} else {
		req.Messages = prefix.Interleave(slices.Clip(s.Messages), s.Context.Count)
	}
	req.Messages = withhold(req.Messages, intent.Withheld)
	if s.Context.Summary != "" {
		summary := projections.Message{Seq: s.Context.PassAt, Role: projections.RoleUser, Content: s.Context.Summary}
		req.Messages = slices.Concat([]projections.Message{summary}, req.Messages)
	}
	return req
}

// Rendering is a request ready to send.
type Rendering struct {
	llm     model.Model
	request model.Request
	// relays says that the request declares the relay tool.
	relays   bool
	withheld events.Withheld
	digest   events.Hash
	size     int
	// For [render.PlainV1], running is the digest's state after the last message,
	// and cuts is the number of compactions and rewinds before it, or -1 for a request that no other extends.
	running hash.Cloner
	cuts    int
}

// Digest identifies the bytes of the request.
func (r Rendering) Digest() events.Hash { return r.digest }

func rendererOf(llm model.Model) events.Renderer {
	if wire, ok := llm.(model.Renderer); ok {
		return wire.Version()
	}
	return render.PlainV1
}

// Body returns the bytes of a request in the format of a renderer, built in or registered.
func (m *Models) Body(version events.Renderer, req model.Request) ([]byte, error) {
	if own, ok := m.own[req.Model].(model.Renderer); ok && own.Version() == version {
		return own.Render(req)
	}
	return render.Body(version, req)
}

// Render makes the request of an intent. A model with no wire format needs only
// the digest, which goes on from that of the request before if this one extends it.
// content has the bytes of [PartsOf].
func (m *Models) Render(s *projections.State, llm model.Model, intent events.ModelRequested, content model.Content, before Rendering) (out Rendering, err error) {
	req := RequestOf(s, intent)
	req.Content = content
	if intent.Renderer != render.PlainV1 {
		req.Body, err = m.Body(intent.Renderer, req)
		relays := s.PrefixOf(intent, s.At()+1).Relay != nil
		return Rendering{llm: llm, request: req, relays: relays, digest: events.Sum(req.Body), size: req.SizeAsText()}, err
	}
	out = Rendering{llm: llm, request: req, withheld: intent.Withheld, cuts: s.Context.Passes + len(s.Context.Gaps)}
	add := func(line []byte) {
		out.size += len(line)
		out.running.Write(line)
	}
	done := 0
	if old := before.request; before.running != nil && before.cuts == out.cuts && intent.Verify == nil && before.withheld == out.withheld &&
		old.Model == req.Model && old.MaxTokens == req.MaxTokens && slices.Equal(old.Tools, req.Tools) &&
		old.System == req.System && old.Dynamic == req.Dynamic && old.Memory == req.Memory {
		done, out.size = len(old.Messages), before.size
		if out.running, err = before.running.Clone(); err != nil {
			return Rendering{}, err
		}
	} else {
		out.running = sha256.New().(hash.Cloner)
		add(render.PlainHead(req))
	}
	for _, message := range req.Messages[done:] {
		add(render.PlainLine(message))
		for _, p := range message.Parts {
			out.size += projections.PartTokens(p) * projections.BytesPerToken
		}
	}
	if intent.Verify != nil {
		out.cuts = -1
	}
	out.digest = events.Hash(out.running.Sum(nil))
	return out, nil
}

// Digests returns a function that gives the digest of each of a log's requests in turn.
func (m *Models) Digests(ctx context.Context, store *stream.Store) func(*projections.State, events.ModelRequested) (events.Hash, error) {
	var last Rendering
	return func(s *projections.State, intent events.ModelRequested) (events.Hash, error) {
		content, err := LoadContent(ctx, store, PartsOf(s, intent), last.request.Content)
		if err != nil {
			return events.Hash{}, err
		}
		last, err = m.Render(s, nil, intent, content, last)
		return last.digest, err
	}
}
