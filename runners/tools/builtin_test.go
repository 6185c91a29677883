package tools_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/tools"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func workspace(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func call(ctx context.Context, dir, name string, arguments events.JSON) (string, error) {
	for _, tool := range tools.Builtin() {
		if spec, _ := tool.Spec(); spec.Name == name {
			return tool.Run(ctx, tools.Call{Workspace: dir}, arguments)
		}
	}
	panic("no tool " + name)
}

// step is a call, its whole output, and a part of its error if it should fail.
type step struct {
	arguments events.JSON
	out, err  string
}

func play(t *testing.T, dir, name string, steps ...step) {
	t.Helper()
	for _, s := range steps {
		out, err := call(t.Context(), dir, name, s.arguments)
		if out != s.out || (err == nil) != (s.err == "") || err != nil && !strings.Contains(err.Error(), s.err) {
			t.Errorf("%s %s:\n got %q, %v\nwant %q, %s", name, s.arguments, out, err, s.out, s.err)
		}
	}
}

func TestBuiltin(t *testing.T) {
	want := []struct {
		name      string
		effect    events.Effect
		arguments events.JSON
	}{
		{"read_file", tools.Read, `{"path":"a"}`},
		{"write_file", tools.Once, `{"path":"a","content":""}`},
		{"edit_file", tools.Once, `{"path":"a","edits":[{"old_text":"a","new_text":""}]}`},
		{"list_files", tools.Read, `{}`},
		{"search_files", tools.Read, `{"pattern":"a"}`},
		{"shell", tools.Once, `{"command":"true"}`},
		{"shell_output", tools.Read, `{"id":"a"}`},
		{"shell_kill", tools.Once, `{"id":"a"}`},
	}
	builtin := tools.Builtin()
	if len(builtin) != len(want) {
		t.Fatalf("got %d tools", len(builtin))
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for i, w := range want {
		if spec, err := builtin[i].Spec(); err != nil || spec.Name != w.name || spec.Effect != w.effect {
			t.Errorf("tool %d is %s, %s, %v", i, spec.Name, spec.Effect, err)
		}
		if !strings.HasPrefix(w.name, "shell_") {
			play(t, "", w.name, step{w.arguments, "", "has no workspace"})
			play(t, filepath.Join(t.TempDir(), "gone"), w.name, step{w.arguments, "", "cannot be opened"})
		}
		if _, err := call(ended, t.TempDir(), w.name, w.arguments); !errors.Is(err, context.Canceled) {
			t.Errorf("%s after its context ended: %v", w.name, err)
		}
	}
}

func TestReadFile(t *testing.T) {
	full := strings.Repeat("x", 2000)
	dir := workspace(t, map[string]string{
		"abc":     "a\nb\nc",
		"windows": "\uFEFFa\r\n\r\n\tb\r\n",
		"empty":   "",
		"binary":  "PK\x00\x01",
		"long":    strings.Repeat("€", 100_000) + "\r\n" + full + "\r\n",
	})
	play(t, dir, "read_file",
		step{`{"path":"abc"}`, "1\ta\n2\tb\n3\tc\n", ""},
		step{`{"path":"abc","offset":2,"limit":1}`, "2\tb\n[Lines 2-2 of a file of 5 bytes. Read on with offset=3.]", ""},
		step{`{"path":"abc","offset":2,"limit":2}`, "2\tb\n3\tc\n", ""},
		step{`{"path":"abc","offset":3,"limit":9223372036854775807}`, "3\tc\n", ""},
		step{`{"path":"abc","offset":4}`, "", "has only 3 lines"},
		step{`{"path":"abc","offset":-1}`, "", "cannot be negative"},
		step{`{"path":"windows"}`, "1\ta\n2\t\n3\t\tb\n", ""},
		step{`{"path":"empty"}`, "[The file is empty.]", ""},
		step{`{"path":"binary"}`, "", "binary file of 4 bytes"},
		step{`{"path":"long"}`, "1\t" + strings.Repeat("€", 666) + " [line cut: 298002 more bytes]\n2\t" + full + "\n", ""},
		step{`{"path":"../x"}`, "", "outside the workspace"},
	)
}

func TestReadingOnGivesEveryLineOnce(t *testing.T) {
	for _, width := range []int{1, 100} {
		var content, want, got strings.Builder
		for n := 1; n <= 2500; n++ {
			fmt.Fprintf(&content, "%*d\n", width, n)
			fmt.Fprintf(&want, "%d\t%*d\n", n, width, n)
		}
		dir := workspace(t, map[string]string{"file": content.String()})
		for offset, more := "1", true; more; {
			out, err := call(t.Context(), dir, "read_file", events.JSON(`{"path":"file","offset":`+offset+`}`))
			must(t, err)
			page, note, _ := strings.Cut(out, "[")
			if lines := strings.Count(page, "\n"); lines == 0 || lines > 2000 || len(page) > 64<<10 {
				t.Fatalf("a page has %d lines and %d bytes", lines, len(page))
			}
			got.WriteString(page)
			_, offset, more = strings.Cut(strings.TrimSuffix(note, ".]"), "offset=")
		}
		if got.String() != want.String() {
			t.Errorf("width %d: the pages are not the file", width)
		}
	}
}

func TestLargeInputTakesLittleMemory(t *testing.T) {
	dir := workspace(t, map[string]string{"huge": strings.Repeat("x", 10_000)})
	must(t, os.Truncate(filepath.Join(dir, "huge"), 128<<20))
	for name, s := range map[string]step{
		"read_file":    {arguments: `{"path":"huge"}`, out: "[line cut: 134215728 more bytes]"},
		"search_files": {arguments: `{"pattern":"y"}`, out: "huge: only the first 4 MiB of line 1 was searched"},
		"shell":        {arguments: `{"command":"cat huge"}`, out: "[134187008 bytes omitted."},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		out, err := call(t.Context(), dir, name, s.arguments)
		runtime.ReadMemStats(&after)
		if err != nil || !strings.Contains(out, s.out) {
			t.Errorf("%s: got %.200q, %v", name, out, err)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 64<<20 {
			t.Errorf("%s allocated %d bytes", name, used)
		}
	}
}

func TestWriteAndEditFile(t *testing.T) {
	dir := t.TempDir()
	play(t, dir, "write_file",
		step{`{"path":"d/f","content":"x"}`, "Created d/f (1 byte).", ""},
		step{`{"path":"d/f","content":"\ufeffa\r\nb b\r\nc c"}`, "Replaced d/f (14 bytes).", ""},
		step{`{"path":"d/f"}`, "", "content is required"},
	)
	play(t, dir, "edit_file",
		step{`{"path":"d/f","edits":[]}`, "", "edits is empty"},
		step{`{"path":"d/f","edits":[{"old_text":"a"}]}`, "", "edits[0].new_text is required"},
		step{`{"path":"d/f","edits":[{"old_text":"b","new_text":""}]}`, "", "matches 2 times (line 2)"},
		step{`{"path":"d/g","edits":[{"old_text":"a","new_text":""}]}`, "", "no such file"},
		step{`{"path":"d/f","edits":[{"old_text":"a","new_text":"a"}]}`, "d/f is unchanged: the edits give the text that it already had.", ""},
		step{`{"path":"d/f","edits":[
			{"old_text":"a\nb","new_text":"$1\n\nb","replace_all":null},
			{"old_text":"b","new_text":"B","replace_all":true},
			{"old_text":"c","new_text":"C","expected_replacements":2}]}`, "Edited d/f (5 replacements). Edit 1 matched apart from line endings.", ""},
	)
	if got, err := os.ReadFile(filepath.Join(dir, "d/f")); err != nil || string(got) != "\uFEFF$1\r\n\r\nB B\r\nC C" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestListAndSearchFiles(t *testing.T) {
	const noFiles = "No files found. Check path and glob; links and files ignored by .gitignore are left out.\n"
	pad := strings.Repeat("-", 1000)
	dir := workspace(t, map[string]string{
		".gitignore": "*.log",
		".git/HEAD":  "hit",
		"a.log":      "hit",
		"b.go":       "\uFEFFhit\r\nmiss\r\nHit\r\n",
		"bin":        "hit\x00",
		"new\nline":  "hit",
		"~/long":     pad + "far" + pad,
	})
	play(t, dir, "list_files",
		step{`null`, ".gitignore\t5\nb.go\t19\nbin\t4\n\"new\\nline\"\t3\n~/long\t2003\n", ""},
		step{`{"glob":"*.go"}`, "b.go\t19\n", ""},
		step{`{"path":"missing"}`, noFiles, ""},
		step{`{"path":".."}`, "", "outside the workspace"},
	)
	play(t, dir, "search_files",
		step{`{"pattern":"^hit$"}`, "b.go:1:hit\n\"new\\nline\":1:hit\n", ""},
		step{`{"pattern":"(?i)hit","glob":"*.go"}`, "b.go:1:hit\nb.go:3:Hit\n", ""},
		step{`{"pattern":"hit","path":"a.log"}`, "a.log:1:hit\n", ""},
		step{`{"pattern":"far"}`, "~/long:1:…" + pad[:100] + "far" + pad[:297] + "…\n", ""},
		step{`{"pattern":"absent"}`, "No matches in 4 files; skipped 1 binary file.\n", ""},
		step{`{"pattern":"absent","path":"b.go"}`, "No matches in 1 file.\n", ""},
		step{`{"pattern":"hit","path":"missing"}`, noFiles, ""},
		step{`{"pattern":"f("}`, "", "use RE2 syntax"},
		step{`{"pattern":""}`, "", "pattern is empty"},
	)
}

func TestListAndSearchAreBounded(t *testing.T) {
	files := map[string]string{"wide": strings.Repeat(strings.Repeat("w", 400)+"\n", 200)}
	for n := range 1000 {
		files[fmt.Sprintf("d/%04d", n)] = "x"
	}
	dir := workspace(t, files)
	for _, c := range []struct {
		name      string
		arguments events.JSON
		end       string
	}{
		{"list_files", `{}`, "d/0999\t1\n[Stopped after 1000; there are more. Narrow the listing with path or glob.]\n"},
		{"list_files", `{"path":"d"}`, "d/0999\t1\n"},
		{"search_files", `{"pattern":"x"}`, "d/0199:1:x\n[Stopped after 200; there are more. Narrow the search with pattern, path or glob.]\n"},
		{"search_files", `{"pattern":"w"}`, "w\n[Stopped after 160; there are more. Narrow the search with pattern, path or glob.]\n"},
	} {
		if out, err := call(t.Context(), dir, c.name, c.arguments); err != nil || !strings.HasSuffix(out, c.end) {
			t.Errorf("%s %s ends with %q, %v", c.name, c.arguments, out[max(len(out)-200, 0):], err)
		}
	}
}

func TestSearchReportsWhatItCannotRead(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may read anything")
	}
	dir := workspace(t, map[string]string{"b": "hit", "c": "hit"})
	must(t, os.Mkdir(filepath.Join(dir, "a"), 0))
	must(t, os.Chmod(filepath.Join(dir, "b"), 0))
	play(t, dir, "search_files", step{`{"pattern":"hit"}`, "c:1:hit\n[2 paths not read in full, such as a: permission denied; " +
		"check the mode and owner of the file and its directories]\n", ""})
}

func TestShell(t *testing.T) {
	play(t, workspace(t, map[string]string{"file": "text\n"}), "shell",
		step{`{"command":"cat file"}`, "text\n", ""},
		step{`{"command":"true","timeout_seconds":1e30}`, "[Exit status 0, no output.]", ""},
		step{`{"command":"echo bad >&2; exit 3"}`, "bad\n", "exit status 3"},
		step{`{"command":"kill -9 $$"}`, "", "ended by signal 9 (killed)"},
		step{`{"command":"sleep 600 & printf up"}`, "up\n[Processes that were still running when the shell exited were killed.]", ""},
		step{`{"command":"exec sleep 600","timeout_seconds":0.05}`, "", "timed out after 0.05 s"},
		step{`{"command":" "}`, "", "command is empty"},
		step{`{"command":"true","timeout_seconds":-1}`, "", "cannot be negative"},
	)
}

func TestShellKeepsBothEnds(t *testing.T) {
	out, err := call(t.Context(), t.TempDir(), "shell", `{"command":"seq 1 400000"}`)
	must(t, err)
	if !strings.HasPrefix(out, "1\n2\n") || !strings.HasSuffix(out, "\n400000\n") ||
		!strings.Contains(out, "[2658175 bytes omitted.") || len(out) > events.InlineLimit {
		t.Errorf("got %d bytes: %.100q", len(out), out)
	}
}

func TestInterruptedShellGivesItsOutputSoFar(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go func() {
		for ctx.Err() == nil {
			if _, err := os.Stat(filepath.Join(dir, "ready")); err == nil {
				cancel()
			}
			time.Sleep(5 * time.Millisecond)
		}
	}()
	out, err := call(ctx, dir, "shell", `{"command":"echo one; : >ready; sleep 600"}`)
	if out != "one\n" || !errors.Is(err, context.Canceled) {
		t.Errorf("got %q, %v", out, err)
	}
}
