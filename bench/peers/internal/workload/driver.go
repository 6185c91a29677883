package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Steps is the model and the tool. It counts their calls.
type Steps struct{ models, tools atomic.Int64 }

// Model is the first step of a turn. Turns count from 1.
func (s *Steps) Model(session string, turn int) string {
	s.models.Add(1)
	return text(session, turn, ReplySize)
}

// Tool is the second step of a turn.
func (s *Steps) Tool(session string, turn int) string {
	s.tools.Add(1)
	return text(session, turn, ResultSize)
}

// Converse is the body of a workflow. durable runs one step as the system does, and returns what it stored.
func (s *Steps) Converse(session Session, durable func(step func() string) (string, error)) (string, error) {
	var transcript []string
	for turn := 1; turn <= session.Turns; turn++ {
		for _, step := range []func(string, int) string{s.Model, s.Tool} {
			result, err := durable(func() string { return step(session.ID, turn) })
			if err != nil {
				return "", err
			}
			transcript = append(transcript, result)
		}
	}
	return Digest(transcript), nil
}

// Serve does the jobs of the input until it ends. run returns a session's answer.
func (s *Steps) Serve(in io.Reader, out io.Writer, run func(Session) (string, error)) error {
	jobs := json.NewDecoder(in)
	for {
		var job Job
		if err := jobs.Decode(&job); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		answers, failures := make([]string, len(job)), make([]error, len(job))
		var all sync.WaitGroup
		for i, session := range job {
			all.Go(func() { answers[i], failures[i] = run(session) })
		}
		all.Wait()
		if err := errors.Join(failures...); err != nil {
			return err
		}
		outcome := Outcome{ModelCalls: int(s.models.Swap(0)), ToolCalls: int(s.tools.Swap(0)), Answers: answers}
		if err := json.NewEncoder(out).Encode(outcome); err != nil {
			return err
		}
	}
}

// Await waits for a server that starts at the same moment as its driver. It asks
// often, so that a client's own backoff is not counted as the server's start.
func Await(ready func() error) error {
	deadline := time.Now().Add(time.Minute)
	for {
		err := ready()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// Main is a driver's main. The working directory is the system's own.
func Main(drive func(*Steps) error) {
	if err := drive(new(Steps)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
