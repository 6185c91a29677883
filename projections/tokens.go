package projections

import "github.com/spool-runtime/spool/events"

const (
	// BytesPerToken is the estimate for text that no provider has counted yet.
	BytesPerToken = 4
	// framingTokens is what a message, a call or a tool's definition costs besides its text.
	framingTokens = 8
	// These follow Anthropic's guides to vision and to PDFs. Most models scale down an image that would cost more than maxImageTokens.
	pixelsPerToken = 750
	maxImageTokens = 1600
	tokensPerPage  = 2000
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
	tokens := framing + (size+BytesPerToken-1)/BytesPerToken
	for _, p := range m.Parts {
		tokens += PartTokens(p)
	}
	return tokens
}

// PartTokens estimates the size of an image or a PDF in a request, which has little to do with its bytes.
func PartTokens(p events.Part) int {
	return framingTokens + len(p.Name)/BytesPerToken + min(p.Width*p.Height/pixelsPerToken, maxImageTokens) + p.Pages*tokensPerPage
}

// PromptTokens estimates the size of the tools and the system prompt.
func PromptTokens(p events.PromptBuilt) int {
	tokens := TextTokens(p.System) + TextTokens(p.Dynamic)
	for _, tool := range p.Tools {
		tokens += 2*framingTokens + (len(tool.Name)+len(tool.Description)+len(tool.Schema))/BytesPerToken
	}
	return tokens
}
