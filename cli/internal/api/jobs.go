package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

type job struct {
	settings
	Prompt         string                 `json:"prompt"`
	Session        events.SessionID       `json:"session"`
	IdempotencyKey string                 `json:"idempotency_key"`
	Agent          string                 `json:"agent"`
	Workspace      events.WorkspaceKind   `json:"workspace"`
	Repo           string                 `json:"repo"`
	Ref            string                 `json:"ref"`
	Labels         map[string]events.Text `json:"labels"`
	Pool           events.Pool            `json:"pool"`
}

// task puts a job over its agent's definition, over the server's settings.
func (j job) task(task runners.Task) (runners.Task, error) {
	own := task.Settings
	change, err := j.change(own)
	if err != nil {
		return task, err
	}
	task.Prompt, task.Session, task.IdempotencyKey, task.Repo = j.Prompt, j.Session, j.IdempotencyKey, events.Repo{URL: j.Repo, Ref: j.Ref}
	for _, key := range slices.Sorted(maps.Keys(j.Labels)) {
		task.Labels = append(task.Labels, events.Label{Key: key, Value: j.Labels[key]})
	}
	if j.Agent != "" {
		defined, _, err := runners.Agent(task, j.Agent)
		if err != nil {
			return task, err
		}
		task.Settings = own.With(capped(defined, own))
	}
	change.Workspace = j.Workspace
	switch task.Settings = task.Settings.With(change); {
	case task.Settings.Model == "":
		return task, events.Invalidf("the job has no model: name one as PROVIDER/NAME, or give `spool serve` a --model")
	case j.Repo == "" && j.Ref != "":
		return task, events.Invalidf("ref is about a repository: name it in repo")
	case j.Repo == "" && task.Dir == "":
		return task, events.Invalidf("the job has no files: name a repo, or give `spool serve` a project with -C")
	case j.Repo == "":
		return task, nil
	case j.Workspace != "" && j.Workspace != events.WorkspacePortable:
		return task, events.Invalidf("repo gives a portable workspace: leave out workspace")
	}
	task.Settings.Permissions.Trusted = false // trust in the server's directory is not trust in a repository
	return task, task.Repo.Validate()
}

func (s *server) submit(c *call) error {
	j, err := read[job](c)
	if err != nil {
		return err
	}
	task, err := j.task(s.Job)
	if err != nil {
		return err
	}
	rt, err := s.acting(c)
	if err != nil {
		return err
	}
	if j.Session != "" {
		if repeat, err := s.repeats(c.Context(), j); err != nil {
			return err
		} else if repeat {
			return s.replySession(c, http.StatusAccepted, j.Session)
		}
	}
	session, err := rt.Submit(c.Context(), task, cmp.Or(j.Pool, s.Pool))
	if err != nil {
		return err
	}
	c.w.Header().Set("Location", "/v1/sessions/"+string(session.ID()))
	return s.accept(c, session.ID())
}

// repeats refuses a job whose session exists, unless the same key started it.
func (s *server) repeats(ctx context.Context, j job) (bool, error) {
	session := s.Runtime.Session(j.Session)
	if _, err := session.Origin(ctx); errors.Is(err, client.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if err := s.Runtime.Settle(ctx, j.Session); err != nil {
		return false, err
	}
	for first, err := range session.Events(ctx) {
		if err != nil || j.IdempotencyKey != "" && first.Cause == runners.CommandOfKey(j.IdempotencyKey) {
			return err == nil, err
		}
		break
	}
	return false, refusal{http.StatusConflict, "session_exists", fmt.Sprintf("session %s exists: choose another id, or post to its /messages", j.Session)}
}

// accept records a stored command at once, so that it shows in lists and streams even if no runner is about.
func (s *server) accept(c *call, id events.SessionID) error {
	if err := s.Runtime.Settle(c.Context(), id); err != nil && c.Context().Err() == nil {
		s.Logger.Warn("left a command for a runner to record", "session", id, "error", err)
	}
	return s.replySession(c, http.StatusAccepted, id)
}

// poolFor returns where a session goes on. One that ran in a terminal comes to the server's pool once that terminal has gone.
func (s *server) poolFor(ctx context.Context, session *client.Session, asked events.Pool) (pool events.Pool, moves bool, err error) {
	state, err := session.State(ctx)
	if err != nil {
		return "", false, err
	}
	if asked != "" || !state.Pool.IsOwn() {
		return cmp.Or(asked, state.Pool), false, nil
	}
	fleet, err := s.Runtime.Fleet(ctx)
	if slices.ContainsFunc(fleet, func(duty runners.Duty) bool { return duty.Pool == state.Pool }) {
		return state.Pool, false, err
	}
	return s.Pool, true, err
}

// goOn sends a command that starts or joins a run.
func (s *server) goOn(c *call, asked events.Pool, command func(*runners.Runtime, events.Pool) error) error {
	rt, err := s.acting(c)
	if err != nil {
		return err
	}
	pool, _, err := s.poolFor(c.Context(), rt.Session(c.id), asked)
	if err == nil {
		err = command(rt, pool)
	}
	if err != nil {
		return err
	}
	return s.accept(c, c.id)
}

func (s *server) send(c *call) error {
	body, err := read[struct {
		Text           string      `json:"text"`
		IdempotencyKey string      `json:"idempotency_key"`
		Pool           events.Pool `json:"pool"`
	}](c)
	if err != nil {
		return err
	}
	return s.goOn(c, body.Pool, func(rt *runners.Runtime, pool events.Pool) error {
		_, err := rt.Submit(c.Context(), runners.Task{Session: c.id, Prompt: body.Text, IdempotencyKey: body.IdempotencyKey}, pool)
		return err
	})
}

func (s *server) resume(c *call) error {
	body, err := read[struct {
		settings
		Pool events.Pool `json:"pool"`
	}](c)
	if err != nil {
		return err
	}
	change, err := body.change(s.Job.Settings)
	if err != nil {
		return err
	}
	return s.goOn(c, body.Pool, func(rt *runners.Runtime, pool events.Pool) error {
		return rt.Resubmit(c.Context(), runners.Task{Session: c.id, Settings: change}, pool)
	})
}

func (s *server) cancel(c *call) error {
	rt, err := s.acting(c)
	if err != nil {
		return err
	}
	session := rt.Session(c.id)
	summary, err := session.Summary(c.Context())
	if err == nil && summary.UnderWay() {
		var command events.CommandID
		if command, err = session.Cancel(c.Context(), client.Options{}); err == nil {
			ctx, stop := context.WithTimeout(c.Context(), client.Patience)
			defer stop()
			// The cancel is stored, and the status says whether it has taken hold.
			if rt.Settle(ctx, c.id) == nil {
				_, _ = session.Wait(ctx, command, client.Observer{})
			}
		}
	}
	if err != nil {
		return err
	}
	return s.replySession(c, http.StatusOK, c.id)
}
