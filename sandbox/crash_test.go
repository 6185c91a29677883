package sandbox

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
)

type crash struct{}

// interrupt runs do with a batch whose nth step fails or crashes, and reports whether it came to that.
func interrupt(b Batch, n int, crashes bool, do func(Batch)) (reached bool) {
	b.Step = func(string) error {
		n--
		if n != -1 {
			return nil
		}
		reached = true
		if crashes {
			panic(crash{})
		}
		return syscall.ENOSPC
	}
	defer func() {
		if r := recover(); r != nil && r != (crash{}) {
			panic(r)
		}
	}()
	do(b)
	return reached
}

// scratch opens a workspace in memory if it can, as these tests sync a great many times.
func scratch(t *testing.T) *Workspace {
	dir, err := os.MkdirTemp("/dev/shm", "spool-test-")
	if err != nil {
		dir = t.TempDir()
	}
	w, err := Open(dir)
	must(t, err)
	t.Cleanup(func() {
		w.Close()
		scan(t, dir, false)
		must(t, os.RemoveAll(dir))
	})
	return w
}

// checkFew runs a costly property on the same few cases, unless flags ask for others.
func checkFew(t *testing.T, checks int, property func(*rapid.T)) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = f.Value.String() != f.DefValue })
	for name, value := range map[string]int{"rapid.checks": checks, "rapid.seed": 1} {
		if !given[name] {
			must(t, flag.Set(name, fmt.Sprint(value)))
			defer flag.Set(name, flag.Lookup(name).DefValue) //nolint:errcheck // a default is valid
		}
	}
	rapid.Check(t, property)
}

func wantUndone(t fataler, w *Workspace, b Batch, want model, when string, wantLeft ...events.Path) {
	t.Helper()
	if left, err := w.Undo(b); err != nil || !slices.Equal(left, wantLeft) {
		t.Fatalf("%s: Undo left %q, %v; want %q", when, left, err, wantLeft)
	}
	want.want(t, w, when)
}

// interruptEverywhere stops Apply at each step and, for each, the Undo that follows at each of its own.
func interruptEverywhere(t fataler, w *Workspace, before, after model) {
	b := batchBetween(before, after)
	before.plant(t, w.dir)
	for i, more := 0, true; more; i++ {
		for _, applyCrashes := range []bool{false, true} {
			more = interrupt(b, i, applyCrashes, func(b Batch) {
				if err := w.Apply(b); err == nil {
					after.want(t, w, "after Apply")
				} else if !errors.Is(err, syscall.ENOSPC) {
					t.Fatalf("step %d: %v", i, err)
				}
			})
			stopped := scan(t, w.dir, true)
			for j, again := 0, true; again; j++ {
				for _, undoCrashes := range []bool{false, true} {
					when := fmt.Sprintf("Apply stopped at %d (crash %v), Undo at %d (crash %v)", i, applyCrashes, j, undoCrashes)
					stopped.plant(t, w.dir)
					again = interrupt(b, j, undoCrashes, func(b Batch) {
						left, err := w.Undo(b)
						check(t, err)
						if len(left) == 0 {
							before.want(t, w, when+", with nothing listed")
						}
					})
					wantUndone(t, w, b, before, when)
				}
			}
		}
	}
}

func TestLong_UndoAfterEveryInterruption(t *testing.T) {
	w := scratch(t)
	checkFew(t, 6, func(t *rapid.T) {
		before := drawModel(t, nil)
		interruptEverywhere(t, w, before, drawModel(t, before))
	})
}

func TestLong_UndoInLockedDirectories(t *testing.T) {
	interruptEverywhere(t, scratch(t),
		model{"d": dirNode(0o555), "d/e": dirNode(0), "d/e/f": fileNode(0o444, "old")},
		model{"d": dirNode(0o555), "d/e": dirNode(0o500), "d/e/f": fileNode(0o444, "new"), "d/g": dirNode(0o500)})
}

func TestUndoSparesTheUsersChange(t *testing.T) {
	w := scratch(t)
	checkFew(t, 60, func(t *rapid.T) {
		before := drawModel(t, nil)
		after := drawModel(t, before)
		b := batchBetween(before, after)
		if len(b.Changes) == 0 {
			t.Skip("no change")
		}
		mine := string(rapid.SampledFrom(b.Changes).Draw(t, "change").Path)
		for i, more := 0, true; more; i++ {
			before.plant(t, w.dir)
			more = interrupt(b, i, true, func(b Batch) { check(t, w.Apply(b)) })
			stopped := scan(t, w.dir, true)
			if kind := stopped[mine].kind; kind == events.FileDir || kind == events.FileAbsent && strings.Contains(mine, "/") {
				continue
			}
			stopped[mine] = fileNode(0o644, "the user's")
			stopped.plant(t, w.dir)

			// The file holds its directories in place, and keeps out what was below its path.
			want, left := maps.Clone(before), []events.Path{events.Path(mine)}
			want[mine] = stopped[mine]
			for _, c := range b.Changes {
				switch name := string(c.Path); {
				case strings.HasPrefix(name, mine+"/") && !c.Before.IsZero():
					left = append(left, c.Path)
				case strings.HasPrefix(mine, name+"/") && c.Before.Kind != events.FileDir:
					want[name], left = after[name], append(left, c.Path)
				}
			}
			maps.DeleteFunc(want, func(name string, _ node) bool { return strings.HasPrefix(name, mine+"/") })
			slices.Sort(left)
			for range 2 {
				wantUndone(t, w, b, want, fmt.Sprintf("%q written at step %d", mine, i), left...)
			}
		}
	})
}
