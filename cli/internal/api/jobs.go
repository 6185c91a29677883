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
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

type job struct {
	settings
	keyed
	Prompt    string                 `json:"prompt"`
	Session   events.SessionID       `json:"session"`
	Agent     string                 `json:"agent"`
	Workspace events.WorkspaceKind   `json:"workspace"`
	Repo      string                 `json:"repo"`
	Ref       string                 `json:"ref"`
	Labels    map[string]events.Text `json:"labels"`
	Pool      events.Pool            `json:"pool"`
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
	if err == nil {
		err = s.Runtime.CheckRepo(task.Repo)
	}
	if err != nil {
		return err
	}
	rt, err := s.acting(c)
	if err != nil {
		return err
	}
	if j.Session == "" && j.IdempotencyKey != "" {
		task.Session = runners.SessionOfKey(j.IdempotencyKey)
	}
	task.Session = cmp.Or(task.Session, events.NewID[events.SessionID]())
	repeat, err := s.repeated(c, task.Session, j.command(""))
	if err == nil && repeat {
		err = s.checkRepeatedJob(c.Context(), j, task)
	} else if err == nil {
		err = start(c.Context(), rt, task, cmp.Or(j.Pool, s.Pool))
	}
	if err != nil {
		return err
	}
	c.w.Header().Set("Location", "/v1/sessions/"+string(task.Session))
	return s.accept(c, task.Session)
}

// checkRepeatedJob compares only the settings that the body has, since the server's own may have changed.
func (s *server) checkRepeatedJob(ctx context.Context, j job, task runners.Task) (err error) {
	if task.Settings, err = j.change(s.Job.Settings); err != nil {
		return err
	}
	return s.Runtime.CheckRepeat(ctx, task, j.command(""))
}

// start submits a job whose session does not exist yet.
func start(ctx context.Context, rt *runners.Runtime, task runners.Task, pool events.Pool) error {
	if _, err := rt.Session(task.Session).Origin(ctx); !errors.Is(err, client.ErrNotFound) {
		return cmp.Or[error](err, refusal{http.StatusConflict, "session_exists", fmt.Sprintf("session %s exists: choose another id, or post to its /messages", task.Session)})
	}
	if err := rt.CheckPool(ctx, task.Settings, pool); err != nil {
		return err
	}
	_, err := rt.Submit(ctx, task, pool)
	return err
}

// accept records a stored command at once, so that it shows in lists and streams even if no runner is about.
func (s *server) accept(c *call, id events.SessionID) error {
	if err := s.Runtime.Settle(c.Context(), id); err != nil && c.Context().Err() == nil {
		s.Logger.Warn("left a command for a runner to record", "session", id, "error", err)
	}
	return s.replySession(c, http.StatusAccepted, id)
}

// poolFor returns where a session goes on. One that ran in a terminal comes to the server's pool once that terminal has gone.
func (s *server) poolFor(ctx context.Context, state *projections.State, asked events.Pool) (pool events.Pool, moves bool, err error) {
	if asked != "" || !state.Pool.IsOwn() {
		return cmp.Or(asked, state.Pool), false, nil
	}
	fleet, err := s.Runtime.Fleet(ctx)
	if slices.ContainsFunc(fleet, func(duty runners.Duty) bool { return duty.Pool == state.Pool }) {
		return state.Pool, false, err
	}
	return s.Pool, true, err
}

// goOn sends a command that starts or joins a run, unless the session has had it before.
func (s *server) goOn(c *call, task runners.Task, asked events.Pool, command events.CommandID,
	send func(*runners.Runtime, runners.Task, events.Pool) error,
) error {
	repeat, err := s.repeated(c, c.id, command)
	if err == nil && repeat {
		err = s.Runtime.CheckRepeat(c.Context(), task, command)
	}
	if err != nil {
		return err
	}
	if repeat {
		return s.accept(c, c.id)
	}
	rt, err := s.acting(c)
	if err != nil {
		return err
	}
	state, err := rt.Session(c.id).State(c.Context())
	if err != nil {
		return err
	}
	// An import has no model until it goes on.
	if state.Kind.Converses() && state.Settings.Model == "" {
		task.Settings.Model = cmp.Or(task.Settings.Model, s.Job.Settings.Model)
	}
	pool, _, err := s.poolFor(c.Context(), state, asked)
	if err != nil {
		return err
	}
	// A session that changes pools needs all of its settings there. One that stays needs only what is new.
	needed := task.Settings
	if pool != state.Pool {
		needed = state.Settings.With(task.Settings)
	}
	// A terminal that still has the session checks for itself, and ends the run with the reason.
	if !pool.IsOwn() {
		err = rt.CheckPool(c.Context(), needed, pool)
	}
	if err == nil {
		err = send(rt, task, pool)
	}
	if err != nil {
		return err
	}
	return s.accept(c, c.id)
}

func (s *server) send(c *call) error {
	body, err := read[struct {
		keyed
		Text string      `json:"text"`
		Pool events.Pool `json:"pool"`
	}](c)
	if err != nil {
		return err
	}
	task := runners.Task{Session: c.id, Prompt: body.Text, IdempotencyKey: body.IdempotencyKey}
	return s.goOn(c, task, body.Pool, body.command(""), func(rt *runners.Runtime, task runners.Task, pool events.Pool) error {
		_, err := rt.Submit(c.Context(), task, pool)
		return err
	})
}

func (s *server) resume(c *call) error {
	body, err := read[struct {
		settings
		keyed
		Pool events.Pool `json:"pool"`
	}](c)
	if err != nil {
		return err
	}
	change, err := body.change(s.Job.Settings)
	if err != nil {
		return err
	}
	var command events.CommandID
	if body.IdempotencyKey != "" {
		command = runners.ResumeOfKey(body.IdempotencyKey)
	}
	task := runners.Task{Session: c.id, Settings: change, IdempotencyKey: body.IdempotencyKey}
	return s.goOn(c, task, body.Pool, command, func(rt *runners.Runtime, task runners.Task, pool events.Pool) error {
		return rt.Resubmit(c.Context(), task, pool)
	})
}

func (s *server) cancel(c *call) error {
	body, err := read[keyed](c)
	if err != nil {
		return err
	}
	command := body.command("cancel ")
	repeat, err := s.repeated(c, c.id, command)
	if err != nil {
		return err
	}
	rt, err := s.acting(c)
	if err != nil {
		return err
	}
	session := rt.Session(c.id)
	summary, err := session.Summary(c.Context())
	if errors.Is(err, events.ErrCorrupt) {
		return s.cancelDamaged(c, rt)
	} else if err != nil {
		return err
	}
	if !summary.UnderWay() {
		return s.replySession(c, http.StatusOK, c.id)
	}
	if !repeat {
		if command, err = session.Cancel(c.Context(), client.Options{ID: command}); err != nil {
			return err
		}
	}
	ctx, stop := context.WithTimeout(c.Context(), client.Patience)
	defer stop()
	// The cancel is stored, and the status says whether it has taken hold.
	if rt.Settle(ctx, c.id) == nil {
		_, _ = session.Wait(ctx, command, client.Observer{})
	}
	return s.replySession(c, http.StatusOK, c.id)
}
