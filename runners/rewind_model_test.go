package runners_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

// stride is what the model knows of one checkpoint: the whole tree on either side of it.
type stride struct {
	id            events.CheckpointID
	before, after files
	// said is the conversation that a rewind to it must give.
	said string
}

func isDir(state string) bool { return strings.HasPrefix(state, "d") }

// expected is the model of a rewind, written from the rules and on whole trees.
// It returns the tree afterwards, and the files that are unsafe.
func expected(strides []stride, now files) (want files, unsafe []string) {
	want = maps.Clone(now)
	touched := map[string]bool{}
	for _, s := range strides {
		for _, tree := range []files{s.before, s.after} {
			for path := range tree {
				touched[path] = touched[path] || s.before[path] != s.after[path]
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(touched)) {
		var states []string
		for _, s := range strides {
			if s.before[path] != s.after[path] {
				states = append(states, s.before[path], s.after[path])
			}
		}
		if len(states) == 0 {
			continue
		}
		first, last, between := states[0], states[len(states)-1], false
		for i := 2; i < len(states); i += 2 {
			if !between && states[i-1] == first { // the changes so far add up to nothing
				first = states[i]
			} else if states[i] != states[i-1] {
				between = true
			}
		}
		switch {
		case now[path] == first, !between && last == first:
		case isDir(now[path]) && isDir(last) && first == "":
			delete(want, path)
		case between || now[path] != last:
			unsafe = append(unsafe, path)
		case first == "":
			delete(want, path)
		default:
			want[path] = first
		}
	}
	// The names are chosen so that a directory is never anything else. One that holds something is there.
	for path := range maps.Clone(want) {
		for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
			if want[dir] == "" {
				want[dir] = now[dir]
				if now[dir] == "" {
					want[dir] = "drwxr-xr-x "
				}
			}
		}
	}
	return want, unsafe
}

func TestLong_RewindsAgainstAModel(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{0, 2} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 4))
			w := newWorkshop(t)
			w.config.NoSandbox = true // it would take most of the time
			p := w.start(w.data)
			dir := project(t, "mkdir d; echo one > a; printf '\\377\\0' > d/a; echo two > b; chmod 600 b; ln -s a c")
			pick := func() string { return []string{"a", "b", "c", "d/a", "d/b", "d/e/a", "f/a"}[random.IntN(7)] }
			command := func(step int) string {
				to, from := pick(), pick()
				return fmt.Sprintf("mkdir -p $(dirname %s); ", to) + []string{
					fmt.Sprintf("rm -f %s; echo shell %d > %[1]s", to, step), "rm -f " + to, "rm -rf " + filepath.Dir(to)[:1] + "/e f",
					fmt.Sprintf("[ -L %s ] || chmod %o %[1]s", to, []int{0o755, 0o600, 0o644}[random.IntN(3)]),
					fmt.Sprintf("mv -f %s %s", from, to), fmt.Sprintf("ln -sfn nowhere%d %s", step, to), "chmod 700 d",
				}[random.IntN(7)] + "; true"
			}
			var strides []stride
			var rewinds, ofRewinds, spared int
			said := ""
			for step := range 45 {
				before := read(dir)
				switch move := random.IntN(10); {
				case move < 2:
					path := pick()
					must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
					sh(dir, fmt.Sprintf("rm -f %s; echo user %d > %[1]s", path, step))
				case move < 7 || len(strides) == 0:
					call := []scripted.Call{
						write(pick(), fmt.Sprint("tool ", step)), toolCall("many", "files", map[string]string{pick(): "x", pick(): fmt.Sprint(step)}),
						shell(command(step)), shell(command(step) + "; " + command(step)),
					}[random.IntN(4)]
					id := p.do("s", dir, call)
					after, all := read(dir), p.said("s")
					if changed := len(strides) == 0 && id != "" || len(strides) > 0 && id != strides[len(strides)-1].id; changed == maps.Equal(before, after) {
						t.Fatalf("step %d: %v has a checkpoint: %t", step, call, changed)
					} else if changed {
						strides = append(strides, stride{id, before, after, all[:strings.LastIndex(all[:strings.LastIndex(all, "\nassistant")], "\nassistant")+1]})
					}
					said = all
				default:
					from := max(len(strides)-1-random.IntN(5), 0)
					scope := []events.Scope{events.ScopeBoth, events.ScopeBoth, events.ScopeFiles, events.ScopeConversation}[random.IntN(4)]
					want, unsafe := expected(strides[from:], before)
					if scope == events.ScopeConversation {
						want, unsafe = before, nil
					}
					preview := must(p.Preview(w.ctx, "s", runners.Rewind{To: strides[from].id, Scope: scope}))
					var got []string
					for _, file := range preview.Unsafe {
						got = append(got, string(file.Path))
					}
					equal(t, fmt.Sprint("step ", step, ": unsafe files"), fmt.Sprint(got, preview.CanApply), fmt.Sprint(unsafe, len(unsafe) == 0))
					sameTree(t, "after a preview", dir, before)
					receipt := must(p.Rewind(w.ctx, "s", runners.Rewind{Token: preview.Token, SkipUnsafe: true}))
					sameTree(t, fmt.Sprint("step ", step, ", from", before), dir, want)

					// Whatever of the user's has gone is in the log, since the agent had replaced or moved it.
					for path, state := range before {
						if strings.Contains(state, "user") && want[path] != state && !slices.ContainsFunc(strides, func(s stride) bool { return s.after[path] == state && s.before[path] != state }) {
							t.Fatalf("step %d: the user's %s is gone", step, path)
						}
					}
					rewinds, spared = rewinds+1, spared+len(unsafe)
					if must(p.Checkpoints(w.ctx, "s"))[len(strides)-from].Tool == "rewind" {
						ofRewinds++
					}
					strides = append(strides, stride{receipt.Checkpoint, before, want, said})
					if scope != events.ScopeFiles {
						said = strides[from].said
					}
					equal(t, fmt.Sprint("step ", step, ": conversation"), p.said("s"), said)
				}
			}
			if rewinds < 5 || ofRewinds == 0 || spared == 0 {
				t.Errorf("the seed is too tame: %d rewinds, %d of rewinds, %d files spared", rewinds, ofRewinds, spared)
			}
			must(p.Replay(w.ctx, "s"))
		})
	}
}
