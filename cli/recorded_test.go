package cli_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// trajectories holds recordings of real models. It is relative to the repository's root, and not part of it.
const trajectories = "../shared/data/trajectories"

func realRecordings(t *testing.T) (repository string, files []os.DirEntry) {
	t.Helper()
	repository, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	files, err = os.ReadDir(filepath.Join(repository, trajectories))
	if err != nil {
		t.Skipf("the recordings of real models are not beside the repository: %v", err)
	}
	return repository, files
}

func TestRealRecordings(t *testing.T) {
	t.Parallel()
	repository, files := realRecordings(t)
	const counted = "mini-swe-agent-parallel-a.jsonl"
	if _, err := os.Stat(filepath.Join(repository, trajectories, counted)); err != nil {
		t.Error(err)
	}
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			m := newMachine(t).released()
			// In mode ask, a fault in playback could not run a recorded command for real.
			p := m.command("run", "-C", m.project, "--mode", "ask", "--json", "--model", "recorded/"+trajectories+"/"+file.Name())
			p.cmd.Dir = repository
			s := decode[projections.Summary](m, p.start().exits(0))[0]
			receipts := m.receipts("last")
			if s.Status != events.StatusCompleted || s.Turns < 2 || len(receipts) == 0 {
				t.Errorf("%s after %d turns and %d calls", s.Status, s.Turns, len(receipts))
			}
			if file.Name() == counted && (s.Turns != 22 || len(receipts) != 60) {
				t.Errorf("%d turns and %d calls, want 22 and 60", s.Turns, len(receipts))
			}
		})
	}
}

func TestRealRecordingsImportAndExport(t *testing.T) {
	t.Parallel()
	repository, files := realRecordings(t)
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			m := newMachine(t).released()
			m.spool("import", "--session", "first", filepath.Join(repository, trajectories, file.Name()))
			m.spool("export", "first", "--format", "atif", "--output", "first.json")
			m.spool("import", "--session", "second", "first.json")
			first, second := m.transcript("first").Messages, m.transcript("second").Messages
			same := func(a, b projections.Message) bool {
				return a.Role == b.Role && a.Content == b.Content && a.Tool == b.Tool && len(a.Blocks.Calls()) == len(b.Blocks.Calls())
			}
			if len(first) < 4 || !slices.EqualFunc(first, second, same) {
				t.Errorf("%d messages came back from ATIF as %d that are not the same", len(first), len(second))
			}
			task, _, _ := strings.Cut(strings.TrimSpace(string(first[0].Content)), "\n")
			if markdown := m.spool("export", "first", "--format", "markdown"); !strings.Contains(markdown, strings.TrimSpace(task)) {
				t.Errorf("the Markdown lacks the task's first line, %q", task)
			}
		})
	}
}
