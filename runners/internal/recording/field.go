package recording

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// optional reads a side note whose shape differs between writers. What does not
// fit T is left zero, so that a note never costs the user the conversation.
func optional[T any](raw json.RawMessage) T {
	var out T
	_ = json.Unmarshal(raw, &out)
	return out
}

func isList(raw json.RawMessage) bool { return len(raw) > 0 && raw[0] == '[' }

// stringOrJSON is a string's text, or the exact bytes of any other value but null.
// Writers give arguments as a string or an object, and ids as a string or a number.
type stringOrJSON string

func (v *stringOrJSON) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' || raw[0] == 'n' {
		return json.Unmarshal(raw, (*string)(v))
	}
	*v = stringOrJSON(raw)
	return nil
}

// tokens is a count. Data frames write it as 12.0 or "12"; anything else that
// cannot be a count is zero, and so is estimated later.
type tokens int64

func (t *tokens) UnmarshalJSON(raw []byte) error {
	// The bound keeps sums far from overflow.
	const most = 1 << 40
	if n, err := strconv.ParseFloat(strings.Trim(string(raw), `"`), 64); err == nil && n >= 0 && n <= most {
		*t = tokens(n)
	}
	return nil
}

// usage is a token count in the words of Chat Completions, Responses, Anthropic
// Messages or ATIF.
type usage struct {
	Prompt        tokens      `json:"prompt_tokens"`
	Completion    tokens      `json:"completion_tokens"`
	Input         tokens      `json:"input_tokens"`
	Output        tokens      `json:"output_tokens"`
	Cached        tokens      `json:"cached_tokens"`
	CacheRead     tokens      `json:"cache_read_input_tokens"`
	CacheWrite    tokens      `json:"cache_creation_input_tokens"`
	PromptDetails usageDetail `json:"prompt_tokens_details"`
	InputDetails  usageDetail `json:"input_tokens_details"`
	Extra         usageDetail `json:"extra"`
}

type usageDetail struct {
	Cached     tokens `json:"cached_tokens"`
	CacheWrite tokens `json:"cache_creation_input_tokens"`
}

func usageOf(raw json.RawMessage) events.Usage {
	u := optional[usage](raw)
	read := max(u.Cached, u.CacheRead, u.PromptDetails.Cached, u.InputDetails.Cached)
	write := max(u.CacheWrite, u.Extra.CacheWrite)
	input := u.Prompt
	if input == 0 {
		// Only Anthropic counts the cache apart from the input, and only it uses these names.
		input = u.Input + u.CacheRead + u.CacheWrite
	}
	return events.Usage{
		InputTokens:      int64(max(input, read+write)),
		OutputTokens:     int64(max(u.Completion, u.Output)),
		CacheReadTokens:  int64(read),
		CacheWriteTokens: int64(write),
	}
}
