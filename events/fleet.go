package events

import (
	"regexp"
	"slices"
)

// The events of placement.
const (
	TypeSessionPassed   Type = "session.passed"
	TypeSessionPlaced   Type = "session.placed"
	TypeWorkspaceCloned Type = "workspace.cloned"
)

// Label marks a session, for finding it again.
type Label struct {
	Key   string `json:"key"`
	Value Text   `json:"value"`
}

const (
	maxLabels     = 32
	maxLabelValue = 256
)

var labelKey = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_./-]{0,62}$`)

// ValidateLabels checks a session's labels.
func ValidateLabels(labels []Label) error {
	if len(labels) > maxLabels {
		return Invalidf("there are %d labels: give at most %d", len(labels), maxLabels)
	}
	for i, label := range labels {
		switch {
		case !labelKey.MatchString(label.Key):
			return Invalidf("the label's key %.80q is not valid: use 1 to 63 letters, digits, dots, slashes, hyphens and underscores", label.Key)
		case len(label.Value) > maxLabelValue:
			return Invalidf("the value of label %s is over %d bytes: shorten it", label.Key, maxLabelValue)
		case slices.ContainsFunc(labels[:i], func(other Label) bool { return other.Key == label.Key }):
			return Invalidf("label %s is given twice: keep one", label.Key)
		}
	}
	return nil
}

// SessionPassed says that a runner has left the session to another, for what it lacks or does not allow.
type SessionPassed struct {
	Host   string `json:"host,omitempty"`
	Reason Text   `json:"reason"`
}

// Type implements [Payload].
func (SessionPassed) Type() Type { return TypeSessionPassed }

// Sharing says whether launches of an agent may share an environment.
type Sharing string

// The ways of sharing.
const (
	Isolated Sharing = "isolated"
	// Shareable launches join a running session of the same bundle, owner and project, as threads.
	Shareable Sharing = "shareable"
)

// SessionPlaced says where a shareable session runs, and why.
type SessionPlaced struct {
	// Joined is the session whose runner, workspace and MCP connections it uses, if that is another.
	Joined SessionID `json:"joined,omitempty"`
	Reason Text      `json:"reason"`
}

// Type implements [Payload].
func (SessionPlaced) Type() Type { return TypeSessionPlaced }
