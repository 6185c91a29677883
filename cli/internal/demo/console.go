package demo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spool-runtime/spool/cli/internal/screen"
)

// waiting is a session that the console's user can approve.
const waiting = "demo-waiting"

// console serves the demo's store until ctx ends.
func (t *tour) console(ctx context.Context, ready func(link string)) error {
	t.step("The console shows all of it, and one more call waits there for your answer")
	if err := os.Remove(filepath.Join(t.project, notes)); err != nil {
		return err
	}
	run := t.spool(ctx, t.runArgs(waiting, "ask", askingPrompt)...)
	run.Stdout, run.Stderr = nil, nil
	if err := run.Run(); run.ProcessState.ExitCode() != exitWaiting {
		return errors.Join(errors.New("the run did not wait"), err)
	}

	args := []string{"serve", "--run", "--listen", "127.0.0.1:0", "--model", "openai/scripted"}
	if !t.confined {
		args = append(args, "--no-sandbox")
	}
	serve, token := t.spool(ctx, args...), rand.Text()
	serve.Args, serve.Env, serve.Stderr = append(serve.Args, "--json"), append(serve.Env, "SPOOL_TOKEN="+token), nil
	serve.Cancel, serve.WaitDelay = func() error { return serve.Process.Signal(os.Interrupt) }, 5*time.Second
	log, err := serve.StderrPipe()
	if err == nil {
		err = serve.Start()
	}
	if err != nil {
		return err
	}
	var line struct{ URL string }
	for lines := json.NewDecoder(log); line.URL == "" && err == nil; {
		err = lines.Decode(&line)
	}
	if err == nil {
		link := fmt.Sprintf("%s/#/sessions/%s?token=%s", line.URL, session, token)
		t.screen.Line(screen.Bold, "\n  %s\n", link)
		t.screen.Line(screen.Plain, "Press Ctrl-C to end the demo.")
		ready(link)
		if t.screen.Terminal {
			browse(ctx, link, filepath.Join(t.data, "console.html"))
		}
	}
	_, _ = io.Copy(io.Discard, log) // until it ends
	if err := serve.Wait(); ctx.Err() == nil && err != nil {
		return fmt.Errorf("the console has stopped: %w", err)
	}
	return nil
}

// browse tries to open a link, which is on the screen in any case. It goes through
// a private file, since every user of a machine can read a command line.
func browse(ctx context.Context, link, file string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	} else if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		return
	}
	if os.WriteFile(file, fmt.Appendf(nil, `<meta http-equiv="refresh" content="0; url=%s">`, link), 0o600) == nil {
		cmd := exec.CommandContext(context.WithoutCancel(ctx), opener, file)
		if cmd.Start() == nil {
			_ = cmd.Process.Release() // the browser outlives the demo
		}
	}
}
