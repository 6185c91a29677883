package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
)

const (
	session  = "live"
	task     = "Read the file calc.py, and fix the bug in it."
	question = "Which file did you work on? Answer in one sentence."
	// A small model may repeat itself without end, so turns and replies are bounded. On two cores the first request takes minutes.
	config = "model: local/live\nmode: auto\nmax_turns: 4\nmax_tokens: 300\nidle_timeout: 20m\nproviders:\n  local: {api: %q, base_url: %q}\n"
)

// trial is one session, with a home directory, a store and a repository of its own.
type trial struct {
	binary, home string
}

func (t trial) repository() string { return filepath.Join(t.home, "calc") }

func (t trial) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = t.repository(), []string{"HOME=" + t.home, "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (t trial) run(ctx context.Context, api, url string) error {
	if err := t.setUp(ctx, fmt.Sprintf(config, api, url+"/v1")); err != nil {
		return err
	}
	for _, step := range []struct {
		name string
		do   func(context.Context) (string, error)
	}{
		{"kill -9", t.kill}, {"resume", t.resume}, {"compact", t.compact}, {"go on", t.ask}, {"replay", t.replay}, {"the model", t.judge},
	} {
		began := time.Now()
		outcome, err := step.do(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		fmt.Printf("  %-9s %4.0f s  %s\n", step.name, time.Since(began).Seconds(), outcome)
	}
	return nil
}

func (t trial) setUp(ctx context.Context, config string) error {
	for name, text := range map[string]string{".config/spool/config.yaml": config, "calc/calc.py": "def add(a, b):\n    return a - b\n"} {
		file := filepath.Join(t.home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
			return err
		}
	}
	for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=Spool", "-c", "user.email=spool@example.com", "commit", "-m", "Add calc"}} {
		if out, err := t.command(ctx, "git", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("git: %w: %s", err, out)
		}
	}
	return nil
}

// query runs a spool command, and decodes the objects that it prints. Status 4, a limit that was reached, is the model's doing.
func query[T any](ctx context.Context, t trial, args ...string) (values []T, err error) {
	cmd, stderr := t.command(ctx, t.binary, append(args, "--json")...), new(bytes.Buffer)
	cmd.Stderr = stderr
	out, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != 4 {
		return nil, fmt.Errorf("spool %s: %w: %s%s", args[0], err, out, stderr)
	}
	for line := range bytes.Lines(out) {
		var value T
		if err := json.Unmarshal(line, &value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("spool %s printed nothing: %s", args[0], stderr)
	}
	return values, nil
}

// event has what the checks read of the events' JSON form.
type event struct {
	Type events.Type `json:"type"`
	Data struct {
		Tool    string         `json:"tool"`
		Outcome string         `json:"outcome"`
		Error   events.Failure `json:"error"`
		Status  any            `json:"status"`
	} `json:"data"`
}

func ofType(log []event, kind events.Type) []event {
	return slices.DeleteFunc(slices.Clone(log), func(e event) bool { return e.Type != kind })
}

// kill starts the task, and kills the process in the request that follows the first call.
func (t trial) kill(ctx context.Context) (string, error) {
	cmd := t.command(ctx, t.binary, "run", "--session", session, "--stream-json", task)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	defer func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	}()
	var tool string
	var last event
	for stream := json.NewDecoder(out); stream.More(); {
		var e event
		if err := stream.Decode(&e); err != nil {
			return "", err
		}
		switch e.Type {
		case events.TypeToolFinished:
			tool = e.Data.Tool
		case events.TypeRunFinished:
			last = e
		case events.TypeModelRequested:
			if tool != "" {
				return "in the request after a call to " + tool, nil
			}
		}
	}
	return "", fmt.Errorf("the run ended before any call: %v %s", last.Data.Status, last.Data.Error.Message)
}

// summary has what the checks read of a session's.
type summary struct {
	Status string         `json:"status"`
	Result string         `json:"result"`
	Turns  int            `json:"turns"`
	Window int            `json:"context_window"`
	Usage  events.Usage   `json:"usage"`
	Error  events.Failure `json:"error"`
}

func (s summary) String() string {
	if s.Error.Code != "" {
		return fmt.Sprintf("%s with %s after turn %d", s.Status, s.Error.Code, s.Turns)
	}
	return fmt.Sprintf("%s after turn %d: %.200q", s.Status, s.Turns, s.Result)
}

// finish runs a command that takes the session to the end of a run, which must have had a reply.
func (t trial) finish(ctx context.Context, args ...string) (string, error) {
	before, err := query[summary](ctx, t, "show", session)
	if err != nil {
		return "", err
	}
	after, err := query[summary](ctx, t, args...)
	if err != nil {
		return "", err
	}
	if after[0].Turns <= before[0].Turns {
		return "", fmt.Errorf("the model gave no reply: %s", after[0].Error.Message)
	}
	return after[0].String(), nil
}

func (t trial) resume(ctx context.Context) (string, error) { return t.finish(ctx, "resume", session) }

func (t trial) ask(ctx context.Context) (string, error) {
	return t.finish(ctx, "run", "--session", session, question)
}

func (t trial) compact(ctx context.Context) (string, error) {
	passes, err := query[struct {
		Cut int `json:"cut"`
	}](ctx, t, "compact", session, "--keep-recent", "1")
	if err != nil {
		return "", err
	}
	if passes[0].Cut == 0 {
		return "", errors.New("nothing was cut")
	}
	return fmt.Sprintf("cut %d messages", passes[0].Cut), nil
}

// replay also checks the log: the server refused no request, and no call was started twice.
func (t trial) replay(ctx context.Context) (string, error) {
	log, err := query[event](ctx, t, "events", session)
	if err != nil {
		return "", err
	}
	replays, err := query[struct {
		Requests int `json:"requests"`
	}](ctx, t, "replay", session)
	if err != nil {
		return "", err
	}
	requests, calls := len(ofType(log, events.TypeModelRequested)), len(ofType(log, events.TypeToolFinished))
	if replays[0].Requests != requests {
		return "", fmt.Errorf("%d of %d requests were rebuilt", replays[0].Requests, requests)
	}
	if started := len(ofType(log, events.TypeToolStarted)); started > calls {
		return "", fmt.Errorf("%d calls were started %d times", calls, started)
	}
	for _, e := range ofType(log, events.TypeModelFailed) {
		if e.Data.Error.Code != events.CodeInterrupted {
			return "", fmt.Errorf("a request failed: %s", e.Data.Error.Message)
		}
	}
	return fmt.Sprintf("all %d requests match, and none failed", requests), nil
}

// judge reports how the model did.
func (t trial) judge(ctx context.Context) (string, error) {
	log, err := query[event](ctx, t, "events", session)
	if err != nil {
		return "", err
	}
	shown, err := query[summary](ctx, t, "show", session)
	if err != nil {
		return "", err
	}
	var calls []string
	for _, e := range ofType(log, events.TypeToolFinished) {
		calls = append(calls, e.Data.Tool+":"+e.Data.Outcome)
	}
	// The file is compared and not run, since a model wrote it.
	code, _ := os.ReadFile(filepath.Join(t.repository(), "calc.py")) // the model may have removed it
	verdict := "did not fix the bug"
	if bytes.Contains(code, []byte("def add(a, b):\n    return a + b")) {
		verdict = "fixed the bug"
	}
	usage := shown[0].Usage
	return fmt.Sprintf("%s; calls %v; %d tokens in, %d of them cached, %d out; a window of %d",
		verdict, calls, usage.InputTokens, usage.CacheReadTokens, usage.OutputTokens, shown[0].Window), nil
}
