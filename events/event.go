package events

import (
	"bytes"
	"encoding/json"
	"time"
)

// Event is one recorded fact.
type Event struct {
	Namespace Namespace
	Session   SessionID
	// Seq numbers the session's events from 1, with no gaps.
	Seq   uint64
	Time  time.Time
	Actor Actor
	// Proven says that the commit's writer checked a [Proof] of the actor. Otherwise the actor is only claimed.
	Proven bool
	// Run and Turn count through the whole session, from 1. Zero means none.
	Run, Turn int
	// Cause is the command that the event records, if any.
	Cause CommandID
	Data  Payload

	// stored is the stored event as JSON, when it has fields that there is no place for above.
	stored json.RawMessage
}

// Type returns the type of the event's data.
func (e Event) Type() Type { return e.Data.Type() }

// MarshalJSON gives the form that `spool events --json` prints. Data that a
// newer version wrote is shown whole.
func (e Event) MarshalJSON() ([]byte, error) {
	known, err := marshalJSON(struct {
		Namespace Namespace `json:"namespace"`
		Session   SessionID `json:"session"`
		Seq       uint64    `json:"seq"`
		Type      Type      `json:"type"`
		Time      time.Time `json:"time"`
		Actor     Actor     `json:"actor"`
		Proven    bool      `json:"proven,omitempty"`
		Run       int       `json:"run,omitempty"`
		Turn      int       `json:"turn,omitempty"`
		Cause     CommandID `json:"cause,omitempty"`
		Data      Payload   `json:"data"`
	}{e.Namespace, e.Session, e.Seq, e.Type(), e.Time.UTC(), e.Actor, e.Proven, e.Run, e.Turn, e.Cause, e.Data})
	if err != nil || e.stored == nil {
		return known, err
	}
	return mergeJSON(known, e.stored)
}

// marshalJSON leaves the escaping of HTML to the outermost encoder.
func marshalJSON(v any) (json.RawMessage, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSpace(out.Bytes()), err
}
