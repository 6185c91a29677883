// Package report gives sessions and errors the JSON forms that the commands and the HTTP API share.
package report

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

// Run is a summary as JSON shows it. Its own fields hide the summary's, and keep their place.
type Run struct {
	Session events.SessionID `json:"session"`
	Status  string           `json:"status"`
	// Result is a workflow's value itself, and an agent's text.
	Result events.JSON `json:"result"`
	projections.Summary
	// NextStep says what can be done with a damaged session.
	NextStep string `json:"next_step,omitempty"`
}

// Of returns the JSON form of a summary.
func Of(s projections.Summary) Run {
	r := Run{Session: s.Session, Status: string(s.Status), Result: cmp.Or(events.JSON(s.Result), "null"), Summary: s}
	if s.Damage != "" {
		r.NextStep = WayOutOfDamage
	}
	if !s.Kind.RunsScript() {
		var text bytes.Buffer
		enc := json.NewEncoder(&text)
		enc.SetEscapeHTML(false)
		_ = enc.Encode(s.Result) // text always encodes
		r.Result = events.JSON(text.String())
	}
	return r
}

// The codes of errors that are no [events.Failure].
const (
	Failed      events.Code = "failed"
	Invalid     events.Code = "invalid_input"
	NotFound    events.Code = "session_not_found"
	Interrupted events.Code = "interrupted"
	Unavailable events.Code = "nats_unavailable"
	Denied      events.Code = "nats_denied"
	Damaged     events.Code = events.CodeLogDamaged
	Newer       events.Code = "newer_format"
	Mismatch    events.Code = "replay_mismatch"
)

// CodeOf returns the code by which programs tell an error.
func CodeOf(err error) events.Code {
	if _, ok := errors.AsType[*runners.MismatchError](err); ok {
		return Mismatch
	}
	for _, known := range []struct {
		err  error
		code events.Code
	}{
		{events.ErrInvalid, Invalid}, {client.ErrNotFound, NotFound}, {context.Canceled, Interrupted}, {stream.ErrUnavailable, Unavailable},
		{stream.ErrDenied, Denied}, {events.ErrCorrupt, Damaged}, {events.ErrNewerFormat, Newer},
	} {
		if errors.Is(err, known.err) {
			return known.code
		}
	}
	if failure, ok := errors.AsType[*events.Failure](err); ok {
		return failure.Code
	}
	return Failed
}
