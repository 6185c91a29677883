package projections

import "github.com/spool-runtime/spool/events"

const (
	// BytesPerToken is the estimate for text that no provider has counted yet.
	BytesPerToken = 4
	// framingTokens is what a message, a call or a tool's definition costs besides its text.
	framingTokens = 8
)

// TokensOf estimates the tokens in so many bytes.
func TokensOf(size int) int64 { return int64((size + BytesPerToken - 1) / BytesPerToken) }

// TextTokens estimates the size of a text, sent as a message of its own. Empty text is not sent.
func TextTokens(text events.Text) int {
	if text == "" {
		return 0
	}
	return Message{Content: text}.Tokens()
}

// Tokens estimates the size of the message in a request.
func (m Message) Tokens() int {
	size, framing := len(m.Content), framingTokens
	for _, b := range m.Blocks {
		size += len(b.Text) + len(b.Tool) + len(b.Arguments)
		if b.Kind == events.BlockCall {
			framing += 2 * framingTokens
		}
	}
	return framing + (size+BytesPerToken-1)/BytesPerToken
}

// PromptTokens estimates the size of the tools and the system prompt.
func PromptTokens(p events.PromptBuilt) int {
	tokens := TextTokens(p.System) + TextTokens(p.Dynamic)
	for _, tool := range p.Tools {
		tokens += 2*framingTokens + (len(tool.Name)+len(tool.Description)+len(tool.Schema))/BytesPerToken
	}
	return tokens
}
