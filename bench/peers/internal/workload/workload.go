// Package workload defines the work that every system does, and the protocol
// between the harness and a driver: one [Job] on a line of the driver's input,
// one [Outcome] on a line of its output, and the end of the input to stop.
//
// drivers/langgraph/driver.js repeats it in JavaScript.
package workload

import (
	"crypto/sha256"
	"crypto/sha3"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
)

// The bytes of text that the two steps of a turn return.
const (
	ReplySize  = 400
	ResultSize = 2048
)

// Session is one conversation, whose turns run one after another.
type Session struct {
	ID    string `json:"id"`
	Turns int    `json:"turns"`
}

// Job is sessions that run at once.
type Job []Session

// NewJob names its sessions after the job.
func NewJob(name string, sessions, turns int) Job {
	job := make(Job, sessions)
	for i := range job {
		job[i] = Session{ID: fmt.Sprintf("%s-%d", name, i), Turns: turns}
	}
	return job
}

// Turns counts those of all the sessions.
func (j Job) Turns() (turns int) {
	for _, s := range j {
		turns += s.Turns
	}
	return turns
}

// Outcome is what a driver did for a job.
type Outcome struct {
	ModelCalls int `json:"model_calls"`
	ToolCalls  int `json:"tool_calls"`
	// Answers has, for each session, the [Digest] of its steps' results as the system handed them back.
	Answers []string `json:"answers"`
}

// Check reports a step that was skipped or repeated, or whose result was lost or changed.
func (j Job) Check(o Outcome) error {
	if turns := j.Turns(); o.ModelCalls != turns || o.ToolCalls != turns {
		return fmt.Errorf("%d turns made %d model calls and %d tool calls", turns, o.ModelCalls, o.ToolCalls)
	}
	if len(o.Answers) != len(j) {
		return fmt.Errorf("%d sessions gave %d answers", len(j), len(o.Answers))
	}
	for i, s := range j {
		var transcript []string
		for turn := 1; turn <= s.Turns; turn++ {
			transcript = append(transcript, text(s.ID, turn, ReplySize), text(s.ID, turn, ResultSize))
		}
		if o.Answers[i] != Digest(transcript) {
			return fmt.Errorf("session %s did not end with the transcript that its steps returned", s.ID)
		}
	}
	return nil
}

// Digest sums up a transcript.
func Digest(transcript []string) string {
	sum := sha256.New()
	for _, text := range transcript {
		_, _ = io.WriteString(sum, text)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// text never repeats, so that no store gains by keeping equal content once.
func text(session string, turn, size int) string {
	seed := fmt.Appendf(nil, "%s/%d/%d", session, turn, size)
	return base64.StdEncoding.EncodeToString(sha3.SumSHAKE128(seed, size/4*3))
}
