package api

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/runners"
)

// request is one point of the plot of a context's size.
type request struct {
	N         int             `json:"n"`
	Seq       uint64          `json:"seq"`
	Turn      int             `json:"turn"`
	Attempt   int             `json:"attempt"`
	Verify    bool            `json:"verify,omitempty"`
	Time      time.Time       `json:"time"`
	Model     events.ModelRef `json:"model"`
	Tokens    int             `json:"tokens"`
	Messages  int             `json:"messages"`
	Window    int             `json:"window,omitempty"`
	Threshold int             `json:"threshold,omitempty"`
	Usage     *events.Usage   `json:"usage,omitempty"`
	Error     *events.Failure `json:"error,omitempty"`
}

type compaction struct {
	N         int           `json:"n"`
	Seq       uint64        `json:"seq"`
	Turn      int           `json:"turn"`
	Reason    events.Reason `json:"reason"`
	Before    int           `json:"tokens_before"`
	After     int           `json:"tokens_after"`
	Cut       int           `json:"messages_cut"`
	Shortened int           `json:"results_shortened"`
}

// cutBy returns the messages that a pass takes out of the state before it.
func cutBy(s *projections.State, pass events.CompactionCompleted) []projections.Message {
	return slices.DeleteFunc(slices.Clone(s.Messages), func(m projections.Message) bool { return m.Index >= pass.To })
}

func compactionOf(n int, s *projections.State, e events.Event, pass events.CompactionCompleted) compaction {
	return compaction{n, e.Seq, e.Turn, pass.Reason, pass.Before, pass.After, len(cutBy(s, pass)), len(pass.Shortened)}
}

// walk calls visit with the state before each of a session's own events.
func (s *server) walk(c *call, visit func(*projections.State, events.Event) error) error {
	if c.fault != nil {
		return c.fault
	}
	if _, err := s.Runtime.Session(c.id).Origin(c.Context()); err != nil {
		return err
	}
	cursor, err := history.Open(s.Runtime.Store(), c.id)
	if err != nil {
		return err
	}
	return cursor.Read(c.Context(), history.Hooks{Before: visit})
}

func (s *server) getContext(c *call) error {
	requests, compactions := []request{}, []compaction{}
	err := s.walk(c, func(state *projections.State, e events.Event) error {
		open := &request{}
		if state.Request.Open && len(requests) > 0 {
			open = &requests[len(requests)-1]
		}
		switch data := e.Data.(type) {
		case events.ModelRequested:
			requests = append(requests, request{
				N: len(requests) + 1, Seq: e.Seq, Turn: e.Turn, Attempt: data.Attempt, Verify: data.Verify != nil, Time: e.Time.UTC(), Model: data.Model,
				Tokens: state.Context.Tokens, Messages: len(state.Messages), Window: state.Window(), Threshold: projections.Threshold(state.Window()),
			})
		case events.AssistantMessage:
			open.Usage = &data.Usage
			if !data.Usage.Estimated && data.Usage.InputTokens > 0 {
				open.Tokens = int(data.Usage.InputTokens)
			}
		case events.ModelFailed:
			open.Error = &data.Error
		case events.CompactionCompleted:
			compactions = append(compactions, compactionOf(len(compactions)+1, state, e, data))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, struct {
		Requests    []request    `json:"requests"`
		Compactions []compaction `json:"compactions"`
	}{requests, compactions})
}

func (s *server) getRequest(c *call) error {
	n, clipper := c.number("n", 1, math.MaxInt, 0), c.clipper()
	if c.fault != nil {
		return c.fault
	}
	req, err := s.Runtime.Request(c.Context(), c.id, n)
	if _, differs := errors.AsType[*runners.MismatchError](err); err != nil && !differs {
		return err
	}
	return replyClipped(c, clipper, struct {
		N         int                   `json:"n"`
		Turn      int                   `json:"turn"`
		Model     events.ModelRef       `json:"model"`
		MaxTokens int                   `json:"max_tokens,omitempty"`
		System    events.Text           `json:"system"`
		Dynamic   events.Text           `json:"dynamic"`
		Memory    events.Text           `json:"memory"`
		Tools     []events.ToolSpec     `json:"tools"`
		Messages  []projections.Message `json:"messages"`
		Bytes     int                   `json:"bytes"`
		Digest    events.Hash           `json:"digest"`
		Verified  bool                  `json:"verified"`
	}{n, req.Turn, req.Model, req.MaxTokens, req.System, req.Dynamic, req.Memory, list(req.Tools), list(req.Messages), len(req.Body), events.Sum(req.Body), err == nil})
}

func (s *server) getRequestBody(c *call) error {
	n := c.number("n", 1, math.MaxInt, 0)
	if c.fault != nil {
		return c.fault
	}
	req, err := s.Runtime.Request(c.Context(), c.id, n)
	if err == nil {
		c.write(http.StatusOK, "text/plain; charset=utf-8", req.Body)
	}
	return err
}

var errAnswered = errors.New("answered")

func (s *server) getCompaction(c *call) error {
	type shortened struct {
		Seq    uint64      `json:"seq"`
		Tool   string      `json:"tool"`
		Before events.Text `json:"before"`
		After  events.Text `json:"after"`
	}
	n, clipper, passes := c.number("n", 1, math.MaxInt, 0), c.clipper(), 0
	var answer struct {
		compaction
		Summary events.Text           `json:"summary"`
		Cut     []projections.Message `json:"cut"`
		Results []shortened           `json:"shortened"`
	}
	err := s.walk(c, func(state *projections.State, e events.Event) error {
		pass, ok := e.Data.(events.CompactionCompleted)
		if !ok {
			return nil
		}
		passes++
		if passes < n {
			return nil
		}
		answer.compaction, answer.Summary, answer.Cut, answer.Results = compactionOf(n, state, e, pass), pass.Summary, list(cutBy(state, pass)), []shortened{}
		for _, short := range pass.Shortened {
			if i := slices.IndexFunc(state.Messages, func(m projections.Message) bool { return m.Seq == short.Seq }); i >= 0 {
				answer.Results = append(answer.Results, shortened{short.Seq, state.Messages[i].Tool, state.Messages[i].Content, short.Content})
			}
		}
		return errAnswered
	})
	switch {
	case err == nil:
		return events.Invalidf("session %s has no compaction %d: it had %d", c.id, n, passes)
	case errors.Is(err, errAnswered):
		return replyClipped(c, clipper, answer)
	default:
		return err
	}
}
