package projections

import (
	"slices"

	"github.com/spool-runtime/spool/events"
)

// Prefix is what the requests since the last compaction have in common. Providers cache a request by its
// start, and Claude refuses its own thinking unless all that came before it is unchanged. So the
// head stays as the first request had it, and changes are appended as updates.
type Prefix struct {
	// At is the request that started it, numbered as [Message.Seq] is. It is 0 if the next request must start one.
	At uint64
	events.Prefix
	// Head is what requests start with, and Told is what the head and the updates add up to.
	Head, Told Head
	Updates    []Update
	// Sent is [Context.Count] at the latest request.
	Sent int
}

// Head is what comes before the conversation, and the events that recorded it.
type Head struct {
	Prompt             events.PromptBuilt
	Memory             events.Text
	PromptAt, MemoryAt uint64
}

// Update is a message that is in requests and not in the transcript.
type Update struct {
	// At is the request that added it, and Before is the [Message.Index] of what follows it.
	At     uint64
	Before int
	Text   events.Text
}

// Head returns the latest prompt and working memory.
func (s *State) Head() Head {
	return Head{Prompt: s.Prompt, Memory: s.Context.Memory, PromptAt: s.Context.PromptAt, MemoryAt: s.Context.MemoryAt}
}

// PrefixOf returns the prefix of the request that an intent stands for, as the event numbered at.
func (s *State) PrefixOf(intent events.ModelRequested, at uint64) Prefix {
	prefix := s.Context.Prefix
	switch {
	case intent.Prefix != nil:
		prefix = Prefix{At: at, Prefix: *intent.Prefix, Head: s.Head()}
	case !intent.Extends || prefix.At == 0:
		return Prefix{}
	}
	if intent.Update != "" {
		// It goes before the prompts that no request has had, so that the user has the last word.
		n := len(s.Messages)
		for n > 0 && s.Messages[n-1].Role == RoleUser && s.Messages[n-1].Index >= prefix.Sent {
			n--
		}
		prefix.Updates = append(slices.Clip(prefix.Updates), Update{At: at, Before: s.IndexOf(n), Text: intent.Update})
	}
	prefix.Told, prefix.Sent = s.Head(), s.Context.Count
	return prefix
}

// Declared returns the tools that requests list.
func (p Prefix) Declared() []events.ToolSpec {
	all := p.Head.Prompt.Tools
	tools := slices.Clip(all[:min(max(p.Tools, 0), len(all))])
	if p.Relay != nil {
		return append(tools, *p.Relay)
	}
	return tools
}

// Interleave returns the messages with the updates among them. It leaves out updates that come after the Index end.
func (p Prefix) Interleave(messages []Message, end int) []Message {
	if len(p.Updates) == 0 {
		return messages
	}
	all := make([]Message, 0, len(messages)+len(p.Updates))
	for _, update := range p.Updates {
		for len(messages) > 0 && messages[0].Index < update.Before {
			all, messages = append(all, messages[0]), messages[1:]
		}
		if update.Before <= end {
			all = append(all, Message{Seq: update.At, Role: RoleUser, Content: update.Text})
		}
	}
	return append(all, messages...)
}

// UpdateTokens estimates the size of the updates.
func (p Prefix) UpdateTokens() (tokens int) {
	for _, update := range p.Updates {
		tokens += TextTokens(update.Text)
	}
	return tokens
}

// Growth returns what an update adds to [Context.Tokens]. That has followed each change
// of the head already, though a request that extends a prefix keeps the head as it was.
func (s *State) Growth(update events.Text) int {
	c := &s.Context
	told := c.Prefix.Told
	counted := TextTokens(c.Memory) - TextTokens(told.Memory)
	if told.PromptAt != c.PromptAt {
		counted += c.PromptTokens - PromptTokens(told.Prompt)
	}
	return TextTokens(update) - counted
}
