package events

// MemoryNoted is something that the model asked to remember.
type MemoryNoted struct {
	Text Text `json:"text"`
}

// MemoryPinned replaces the working memory. Empty text removes it.
type MemoryPinned struct {
	Text Text `json:"text"`
}

// CompactionRequested asks for a pass, whatever the size of the context.
type CompactionRequested struct{}

// Verify describes the request that checks a summary: the context up to the cut, then Instruction.
type Verify struct {
	// Messages is the number of messages that the pass would cut.
	Messages    int  `json:"messages"`
	Instruction Text `json:"instruction"`
}

// CompactionVerified is the reply to a [Verify] request.
type CompactionVerified struct {
	// Missed is what the model would add to the summary.
	Missed Text  `json:"missed,omitempty"`
	Usage  Usage `json:"usage"`
}

// Overflow holds the sizes, in tokens, that a provider gave when it refused a request. Zero is not given.
type Overflow struct {
	Window int `json:"window,omitempty"`
	Input  int `json:"input,omitempty"`
}

// IsZero reports whether no size was given.
func (o Overflow) IsZero() bool { return o == Overflow{} }

// Reason says why a compaction ran.
type Reason string

// The reasons for a compaction.
const (
	ReasonThreshold Reason = "threshold"
	ReasonOverflow  Reason = "overflow"
	ReasonRequested Reason = "requested"
)

// CompactionCompleted is one pass. It changes what the model is sent, and removes nothing from the log.
type CompactionCompleted struct {
	Reason Reason `json:"reason"`
	// The pass cut the messages from index From of the transcript up to, but not including, index To. The first message is 0.
	From int `json:"from"`
	To   int `json:"to"`
	// Summary stands for every message before To. Notes is the working state that it was made from.
	Summary Text `json:"summary,omitempty"`
	Notes   JSON `json:"notes,omitempty"`
	// Shortened replaces the content of results that stay.
	Shortened []Shortened `json:"shortened,omitempty"`
	// Before and After are the size of the context, in tokens.
	Before int `json:"tokens_before"`
	After  int `json:"tokens_after"`
}

// Shortened is the head and the tail of a tool's result, with a pointer to the rest.
type Shortened struct {
	// Seq is that of the result's message. In a fork it counts on from the event of the fork.
	Seq     uint64 `json:"seq"`
	Content Text   `json:"content"`
}

// Type implements [Payload].
func (MemoryNoted) Type() Type { return TypeMemoryNoted }

// Type implements [Payload].
func (MemoryPinned) Type() Type { return TypeMemoryPinned }

// Type implements [Payload].
func (CompactionRequested) Type() Type { return TypeCompactionRequested }

// Type implements [Payload].
func (CompactionVerified) Type() Type { return TypeCompactionVerified }

// Type implements [Payload].
func (CompactionCompleted) Type() Type { return TypeCompactionCompleted }
