package runners_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
	"github.com/spool-runtime/spool/sandbox"
)

// many is a user's tool that changes several files as one.
var many = tools.New(tools.Spec{Name: "many", Tracking: events.TrackFiles}, func(ctx context.Context, call tools.Call, files struct {
	Files map[string]string `json:"files"`
}) (string, error) {
	w := must(sandbox.Open(call.Workspace))
	defer w.Close()
	for path, content := range files.Files {
		if _, err := w.Write(ctx, path, content); err != nil {
			return "", err
		}
	}
	return "written", nil
})

// newWorkshop has the real tools, and a scripted model that makes the calls that its prompt lists.
func newWorkshop(t *testing.T, more ...tools.Tool) *world {
	return newWorld(t, func(req scripted.Request) scripted.Reply {
		var reply scripted.Reply
		if last := req.Last(); last.Role != "user" || json.Unmarshal([]byte(last.Content), &reply.Calls) != nil {
			reply.Text = "done"
		}
		return reply
	}, slices.Concat(tools.Builtin(), []tools.Tool{many}, more)...)
}

func toolCall(tool string, pairs ...any) scripted.Call {
	named := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		named[pairs[i].(string)] = pairs[i+1]
	}
	return scripted.Call{Tool: tool, Arguments: string(must(json.Marshal(named)))}
}

func write(path, content string) scripted.Call {
	return toolCall("write_file", "path", path, "content", content)
}

func shell(command string) scripted.Call { return toolCall("shell", "command", command) }

func taskOf(id events.SessionID, dir string, list ...scripted.Call) runners.Task {
	return runners.Task{Session: id, Dir: dir, Settings: auto, Prompt: string(must(json.Marshal(list)))}
}

// do makes the calls in one reply, and returns the session's newest checkpoint.
func (p *process) do(id events.SessionID, dir string, list ...scripted.Call) events.CheckpointID {
	p.world.t.Helper()
	if summary := must(p.Run(p.world.ctx, taskOf(id, dir, list...))); summary.Status != events.StatusCompleted {
		p.world.t.Fatalf("the run ended with %v", summary.Error)
	}
	if all := must(p.Checkpoints(p.world.ctx, id)); len(all) > 0 {
		return all[0].ID
	}
	return ""
}

// said is the conversation that the next request would have.
func (p *process) said(id events.SessionID) string {
	_, view := must2(p.View(p.world.ctx, id, runners.Moment{}))
	var out strings.Builder
	for _, m := range view.Messages {
		fmt.Fprintln(&out, m.Role, m.Content, m.Blocks)
	}
	if whole := must(history.Transcript(p.world.ctx, p.Store(), id)); fmt.Sprint(whole) != fmt.Sprint(view.Messages) && !strings.Contains(out.String(), summaryHeader) {
		p.world.t.Errorf("the transcript is\n%v\nand the context\n%v", whole, view.Messages)
	}
	return out.String()
}

// files maps each path to its mode and its content or target.
type files map[string]string

// appears is a condition for a tree that a command is changing.
func appears(dir, name string) func() bool {
	return func() bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
}

// read needs a tree that stands still.
func read(dir string) files {
	found := files{}
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		if entry.Name() == ".git" {
			return fs.SkipDir
		}
		mode, content := must(entry.Info()).Mode(), ""
		if mode.IsRegular() {
			content = string(must(os.ReadFile(path)))
		} else if mode&fs.ModeSymlink != 0 {
			content = must(os.Readlink(path))
		}
		found[must(filepath.Rel(dir, path))] = fmt.Sprint(mode, " ", content)
		return nil
	}))
	return found
}

func (f files) String() string {
	var out strings.Builder
	for _, path := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(&out, "\n  %s: %.80q", path, f[path])
	}
	return out.String()
}

func sameTree(t *testing.T, what, dir string, want files) {
	t.Helper()
	if got := read(dir); !maps.Equal(got, want) {
		t.Fatalf("%s: the tree is%v\nand should be%v", what, got, want)
	}
}

// sh is the user at their own terminal.
func sh(dir, script string) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%s: %v: %s", script, err, out))
	}
}

func project(t *testing.T, script string) string {
	dir := t.TempDir()
	sh(dir, script)
	return dir
}
