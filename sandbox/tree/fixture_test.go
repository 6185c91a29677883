package tree

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
)

// TestMain lets the test binary be another process on the same tree.
func TestMain(m *testing.M) {
	role := os.Getenv("TREE_TEST_ROLE")
	if role == "" {
		syscall.Umask(0o022)
		check(flag.Set("rapid.seed", "1"))
		check(flag.Set("rapid.nofailfile", "true"))
		os.Exit(m.Run())
	}
	ctx := context.Background()
	tree := must(Open(os.Args[1], Options{Cache: os.Args[2]}))
	switch role {
	case "begin":
		fmt.Println(must(tree.Begin(ctx)))
	case "lock":
		must(tree.Lock(ctx))
		fmt.Println("locked")
	case "churn":
		fmt.Println("started")
		for i := 0; ; i++ {
			check(os.WriteFile(filepath.Join(os.Args[1], "churn"), fmt.Append(nil, os.Getpid(), i), 0o644))
			age(tree.cache, 2*grace)
			tree.End(must(tree.Begin(ctx)))
		}
	case "cramped":
		baseline := must(tree.Begin(ctx))
		check(os.WriteFile(filepath.Join(os.Args[1], "big"), make([]byte, 1<<20), 0o644))
		signal.Ignore(syscall.SIGXFSZ)
		check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 10, Max: 1 << 10}))
		changes := must(tree.Since(ctx, baseline))
		_, kept := tree.Content(changes[0].After.Hash)
		_, err := tree.Begin(ctx)
		fmt.Println(summary(changes), kept, err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = tree.Close()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

type fixture struct {
	*testing.T
	root string
	opts Options
}

func newFixture(t *testing.T, script string) *fixture {
	f := &fixture{t, scratchDir(t), Options{Cache: filepath.Join(t.TempDir(), "cache")}}
	f.sh(script)
	return f
}

func scratchDir(t *testing.T) string {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", dir).Run() })
	return dir
}

func (f *fixture) sh(script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.root
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.TempDir(), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (f *fixture) open() *Tree {
	tree := must(Open(f.root, f.opts))
	f.Cleanup(func() { _ = tree.Close() })
	return tree
}

// call runs a script as one call.
func (f *fixture) call(tree *Tree, script string) []events.Change {
	f.Helper()
	baseline := must(tree.Begin(f.Context()))
	defer tree.End(baseline)
	f.sh(script)
	return must(tree.Since(f.Context(), baseline))
}

// spawn returns the first line that another process prints, and a function that kills it.
func (f *fixture) spawn(role string) (line string, kill func()) {
	cmd := exec.Command(must(os.Executable()), f.root, f.opts.Cache)
	cmd.Env, cmd.Stderr = append(os.Environ(), "TREE_TEST_ROLE="+role), os.Stderr
	must(cmd.StdinPipe())
	out := must(cmd.StdoutPipe())
	check(cmd.Start())
	kill = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	f.Cleanup(kill)
	return strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n'))), kill
}

func (f *fixture) expect(changes []events.Change, want string) {
	f.Helper()
	if got := summary(changes); got != want {
		f.Errorf("changes: got %q, want %q", got, want)
	}
}

func (f *fixture) expectContent(tree *Tree, content string, want bool) {
	f.Helper()
	if data, ok := tree.Content(events.Sum([]byte(content))); ok != want || ok && string(data) != content {
		f.Errorf("content of %q: got %q, %v, want %v", content, data, ok, want)
	}
}

// summary marks paths as created (+), deleted (-) or changed (~), and contested (!).
func summary(changes []events.Change) string {
	var words []string
	for _, c := range changes {
		word := "~"
		if c.Before.IsZero() && !c.After.IsZero() {
			word = "+"
		} else if c.After.IsZero() {
			word = "-"
		}
		word += string(c.Path)
		if c.Contested {
			word += "!"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// settle lets the stat cache trust what has been written.
func settle() { time.Sleep(fineTick + 15*time.Millisecond) }

// age makes all of a cache look older.
func age(c cache, by time.Duration) {
	_ = filepath.Walk(string(c), func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			_ = os.Chtimes(path, time.Time{}, info.ModTime().Add(-by))
		}
		return nil
	})
}

// naiveWalk reads everything below root. With skipGit it leaves .git out.
func naiveWalk(root string, skipGit bool) map[string]events.FileState {
	images := map[string]events.FileState{}
	check(filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		if skipGit && info.Name() == ".git" {
			if info.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		image := events.FileState{Kind: events.FileOther}
		mode := uint32(info.Sys().(*syscall.Stat_t).Mode) & 0o7777 //nolint:unconvert // It is narrower on macOS.
		switch info.Mode().Type() {
		case 0:
			image = events.FileState{Kind: events.FileRegular, Mode: mode, Hash: events.Sum(must(os.ReadFile(path))), Size: info.Size()}
		case fs.ModeDir:
			image = events.FileState{Kind: events.FileDir, Mode: mode}
		case fs.ModeSymlink:
			image = events.FileState{Kind: events.FileLink, Target: events.Text(must(os.Readlink(path)))}
		}
		images[must(filepath.Rel(root, path))] = image
		return nil
	}))
	return images
}

func naiveChanges(before, after map[string]events.FileState) []events.Change {
	all := maps.Clone(before)
	maps.Copy(all, after)
	var changes []events.Change
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if before[path] != after[path] {
			changes = append(changes, events.Change{Path: events.Path(path), Before: before[path], After: after[path]})
		}
	}
	return changes
}
