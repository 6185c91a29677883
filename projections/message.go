package projections

import "github.com/spool-runtime/spool/events"

// Role says who a [Message] is from.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry of a transcript. A reply with calls is followed by one
// tool message for each call, before any other message.
type Message struct {
	// Seq is the event that recorded the message. A fork numbers its own
	// messages on from the point of the fork, so that those it inherits keep theirs.
	Seq uint64 `json:"seq"`
	// Index is the message's place among all that the session has had, those that were rewound included.
	Index int  `json:"-"`
	Role  Role `json:"role"`
	Run   int  `json:"run,omitempty"`
	Turn  int  `json:"turn,omitempty"`
	// Content is a user's text or a tool's output.
	Content events.Text `json:"content"`
	// Parts are the images and PDFs that go with Content. A result that is shortened has none.
	Parts events.Parts `json:"parts,omitempty"`

	// Unchecked marks a queued prompt that the hooks before a prompt have not seen.
	Unchecked bool `json:"-"`

	// Blocks is an assistant's reply, and Model is who gave it.
	Blocks events.Blocks   `json:"blocks,omitempty"`
	Model  events.ModelRef `json:"model,omitempty"`

	// CallID, Tool and Outcome describe a tool's result. The id names a call of
	// the nearest reply before it; other replies may use the same id.
	CallID  string         `json:"call_id,omitempty"`
	Tool    string         `json:"tool,omitempty"`
	Outcome events.Outcome `json:"outcome,omitempty"`
	// ShortenedBy is the compaction that left only part of Content in the context, numbered as Seq is.
	ShortenedBy uint64 `json:"shortened_by,omitempty"`
}
