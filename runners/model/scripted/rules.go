package scripted

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"slices"
	"strings"
)

var (
	// currentClaude thinks adaptively and takes no budget. Source: the AI SDK's guide to Anthropic, "Adaptive Thinking".
	currentClaude = regexp.MustCompile(`claude-(fable|mythos)-|claude-\w+-5|claude-opus-4[-.][78]`)
	// alwaysThinks matches the models that think without being asked to.
	alwaysThinks = regexp.MustCompile(`claude-(fable|mythos)-|claude-\w+-5|gpt-[56]|gemini-[3-9]|deepseek-v4`)
	// word is the pattern of tool names, and at Anthropic of call ids. Source: FunctionDefinition in OpenAI's SDK.
	word = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
)

// checkCommon has the rules of all three APIs: tools have names of their own, and
// each call has one result before anything else is said. Source: each API's guide to tool use.
func checkCommon(req Request) error {
	for i, name := range req.Tools {
		if !word.MatchString(name) || slices.Index(req.Tools, name) < i {
			return fmt.Errorf("tools.%d: the name %q is repeated, or does not match %s", i, name, word)
		}
	}
	var open []string
	for i, m := range req.Messages {
		if at := slices.Index(open, m.CallID); m.Role == "tool" && at >= 0 {
			open = slices.Delete(open, at, at+1)
		} else if m.Role == "tool" || len(open) > 0 {
			return fmt.Errorf("message %d does not pair with the open calls %q", i, open)
		}
		for _, call := range m.Calls {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 || len(req.Messages) == 0 {
		return fmt.Errorf("the request has no messages, or the calls %q have no results", open)
	}
	return nil
}

// checkOutputLimit refuses a bound above the model's own. Source: the providers' model pages.
func checkOutputLimit(model string, asked int) error {
	most := asked
	switch {
	case currentClaude.MatchString(model), strings.Contains(model, "gpt-5"), strings.Contains(model, "gpt-6"):
		most = 128_000
	case strings.Contains(model, "claude-haiku-4"), strings.Contains(model, "claude-sonnet-4-5"):
		most = 64_000
	case strings.Contains(model, "gemini-3"):
		most = 65_536
	}
	if asked > most {
		return fmt.Errorf("max_tokens: %d > %d, which is the maximum allowed number of output tokens for %s", asked, most, model)
	}
	return nil
}

// checkChoice accepts a member that is absent, or has one of the values.
func checkChoice(member, value string, allowed ...string) error {
	if value != "" && !slices.Contains(allowed, value) {
		return fmt.Errorf("%s: %q is not supported: use one of %q", member, value, allowed)
	}
	return nil
}

// binding ties Claude's thinking to its conversation. A block is valid if the system prompt, the
// tools and the messages before it are as they were, less their thinking and cache_control, and if it follows the block that it
// followed then. Blocks may be left out from the start. Source: Anthropic's docs, "Preserved thinking".
type binding struct {
	prefix hash.Hash
	// previous stands for the last block that the request has had so far.
	previous string
}

func newBinding() binding { return binding{prefix: sha256.New()} }

// extend adds to the prefix.
func (b *binding) extend(parts ...any) { b.prefix.Write(encode(parts)) }

func (b *binding) sign(thinking string) string {
	return fmt.Sprintf("%.8x.%s.%s", b.prefix.Sum(nil), digest(thinking), b.previous)
}

func (b *binding) check(thinking, signature string) error {
	parts := strings.Split(signature, ".")
	if len(parts) != 3 || parts[1] != digest(thinking) {
		return errors.New("invalid `signature` in `thinking` block")
	}
	samePrefix := parts[0] == fmt.Sprintf("%.8x", b.prefix.Sum(nil))
	if !samePrefix || b.previous != "" && parts[2] != b.previous {
		return errors.New("invalid `signature` in `thinking` block. The block is bound to a different conversation")
	}
	b.previous = digest(signature)
	return nil
}

func digest(parts ...string) string { return fmt.Sprintf("%.8x", sha256.Sum256(encode(parts))) }

// schema is a tool's JSON Schema.
type schema object

// check wants the type, which Anthropic requires, and the properties, which OpenAI does.
// Source: Tool.InputSchema in Anthropic's SDK, and OpenAI's error "object schema missing properties".
func (s schema) check(tool string) error {
	if s["type"] != "object" || s["properties"] == nil {
		return fmt.Errorf("invalid schema for %q: it must be an object schema with properties", tool)
	}
	return nil
}
