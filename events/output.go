package events

// Severity ranks a point of attention.
type Severity string

// The severities.
const (
	SeverityInfo     Severity = "info"
	SeverityWarning  Severity = "warning"
	SeverityCritical Severity = "critical"
)

// Attention is something that the reader of an output should look at.
type Attention struct {
	Label    Text     `json:"label"`
	Detail   Text     `json:"detail"`
	Severity Severity `json:"severity"`
}

// OutputPublished adds a version of a named deliverable. Versions are numbered in the order of these events.
type OutputPublished struct {
	Name    Text `json:"name"`
	Content Text `json:"content"`
	// Agent is the definition that produced it, if the session has one.
	Agent  string      `json:"agent,omitempty"`
	Points []Attention `json:"points_of_attention,omitempty"`
}

// Type implements [Payload].
func (OutputPublished) Type() Type { return TypeOutputPublished }
