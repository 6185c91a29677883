package script

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text/excerpt"
)

// The parent sends an opening and then deliveries, one JSON value to a line. To
// each, the child replies with any outputs and then one reply that ends the step.
// Outputs are sent as they happen, so that they outlive a child that is killed.

// childName is the argv[0] that turns the binary into a child.
const childName = "spool-workflow-script"

// The standard streams are not used, since other packages may print as they start.
const (
	requestsFD = 3 + iota
	repliesFD
	lifelineFD // never written; it ends when the parent does
)

// exitCPU is the status of a child that could not stop its engine.
const exitCPU = 97

type opening struct {
	Source    string
	CheckOnly bool
	Seed      uint64
	Limits    Limits
	World     world
}

// world and delivery are passed on to prelude.js as they are.
type world struct {
	Args   events.JSON `json:"args,omitempty"`
	Now    int64       `json:"now"`
	Budget int64       `json:"budget"`
	Spent  int64       `json:"spent"`
}

type delivery struct {
	Index int         `json:"index"`
	Value events.JSON `json:"value,omitempty"`
	Throw string      `json:"throw,omitempty"`
	Spent int64       `json:"spent"`
	Now   *int64      `json:"now,omitempty"`
}

// reply has one field set, apart from At.
type reply struct {
	Output
	At      sourcePosition `json:"at,omitzero"` // of the output
	Waiting bool           `json:"waiting,omitempty"`
	Result  events.JSON    `json:"result,omitempty"`
	Meta    *scriptMeta    `json:"meta,omitempty"`
	Fault   *Error         `json:"fault,omitempty"`
}

func newDelivery(r Result) (delivery, error) {
	value, err := validJSON(r.Value, fmt.Sprintf("the result of call %d", r.Index))
	d := delivery{Index: r.Index, Value: value, Throw: r.Throw, Spent: r.Spent}
	if r.Now != (time.Time{}) {
		d.Now = new(r.Now.UnixMilli())
	}
	return d, err
}

func validJSON(value events.JSON, what string) (events.JSON, error) {
	text := strings.ToValidUTF8(string(value), "\uFFFD")
	if text != "" && !json.Valid([]byte(text)) {
		return "", events.Invalidf("%s must be one JSON value, not %q", what, excerpt.Within(text, 80))
	}
	return events.JSON(text), nil
}

// newEncoder leaves the bytes of an embedded JSON value as they are.
func newEncoder(w io.Writer) *json.Encoder {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc
}
