package tree

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
)

func TestSince(t *testing.T) {
	for _, c := range []struct {
		name, setup, call, want string
		unprivileged            bool
	}{
		{name: "nothing", setup: "echo a >a", call: "touch a; cp a b; mv b a"},
		{name: "files", setup: "echo a >a; echo b >b", call: "echo x >a; rm b; : >c", want: "~a -b +c"},
		{name: "order", call: "mkdir a; touch a/b a.b a0", want: "+a +a.b +a/b +a0"},
		{name: "modes", setup: "mkdir d; touch f d/g", call: "chmod 1700 d; chmod 4755 f", want: "~d ~f"},
		{name: "kinds", setup: "mkdir d; touch d/x f", call: "rm -r d f; touch d; mkdir f; touch f/y", want: "~d -d/x ~f +f/y"},
		{name: "links", setup: "mkdir d e; touch e/x; ln -s d l", call: "rm l; ln -s e l; rmdir d; ln -s e d", want: "~d ~l"},
		{name: "pipes", setup: "mkfifo p .gitignore; touch f", call: "rm f; mkfifo f q", want: "~f +q"},
		{name: "restored mtime", setup: "echo a >a; touch -t 200101010000 a", call: "echo b >a; touch -t 200101010000 a", want: "~a"},
		{name: "restored directory mtime", setup: "mkdir d; touch -t 200101010000 d", call: "touch d/a; touch -t 200101010000 d", want: "+d/a"},
		{name: "hard link", setup: "echo a >a; ln a b", call: "echo b >a", want: "~a ~b"},
		{name: "swapped directories", setup: "mkdir a b; echo 1 >a/f; echo 2 >b/f", call: "mv a c; mv b a; mv c b", want: "~a/f ~b/f"},
		{name: "git", setup: "mkdir -p .git n/.git m", call: "touch .git/x n/.git/x n/f m/.git", want: "+n/f"},
		{name: "ignored", setup: "mkdir d; echo '*.o' >.gitignore; echo '!k.o' >d/.gitignore; touch a.o", call: "rm a.o; touch b.o k.o d/k.o d/j.o", want: "+d/k.o"},
		{name: "rules removed", setup: "printf '.env\\nm/\\n' >.gitignore; mkdir m; touch .env m/x", call: "rm .gitignore; echo x >.env; touch m/y n", want: "-.gitignore +n"},
		{name: "rules that hide themselves removed", setup: "mkdir v; echo '*' >v/.gitignore; touch v/x", call: "rm v/.gitignore"},
		{name: "rules added", setup: "mkdir d; touch a b d/x d/y d/z", call: "printf 'a\\nb\\nd\\nm\\n' >.gitignore; echo 1 >b; echo 1 >d/y; rm d/z; mkdir m; touch m/x d/n", want: "+.gitignore ~b ~d/y -d/z"},
		{name: "repository removed", setup: "mkdir -p .git/info; touch .git/HEAD .env; echo .env >.git/info/exclude", call: "rm -r .git"},
		{name: "ignored file becomes a directory", setup: "printf 'x\\n!x/\\n' >.gitignore; touch x", call: "rm x; mkdir x; touch x/y"},
		{name: "rename uncovers", setup: "echo /a/.env >.gitignore; mkdir a; echo secret >a/.env", call: "mv a b", want: "-a +b +b/.env"},
		{name: "becomes unreadable", setup: "mkdir d e; touch d/x e/x f", call: "rm e/x; chmod 0 d f; chmod 600 e", want: "~d ~e ~f", unprivileged: true},
		{name: "becomes readable", setup: "mkdir d e; touch d/x e/x f; chmod 0 d f; chmod 600 e", call: "chmod 755 d e f; touch d/y", want: "~d ~e ~f", unprivileged: true},
		{name: "unreadable removed", setup: "mkdir d; touch d/x; chmod 300 d", call: "chmod 700 d; rm -r d", want: "-d", unprivileged: true},
		{name: "rules become unreadable", setup: "echo .env >.gitignore; touch .env", call: "chmod 0 .gitignore", want: "~.gitignore", unprivileged: true},
	} {
		for _, how := range []string{"fresh", "settled", "recovered"} {
			t.Run(c.name+"/"+how, func(t *testing.T) {
				if c.unprivileged && os.Getuid() == 0 {
					t.Skip("root can read everything")
				}
				t.Parallel()
				f := newFixture(t, c.setup)
				tree := f.open()
				if how != "fresh" {
					settle()
					f.expect(f.call(tree, ""), "")
				}
				baseline := must(tree.Begin(t.Context()))
				f.sh(c.call)
				if how == "recovered" {
					check(tree.Close())
					tree = f.open()
				}
				changes := must(tree.Since(t.Context(), baseline))
				f.expect(changes, c.want)
				for _, change := range changes {
					for _, image := range []events.FileState{change.Before, change.After} {
						if _, ok := tree.Content(image.Hash); ok != (image.Kind == events.FileRegular) {
							t.Errorf("%s: content of %+v: %v", change.Path, image, ok)
						}
					}
				}
				tree.End(baseline)
				f.expect(f.call(tree, ""), "")
			})
		}
	}
}

func TestNextCallTakesTheNewRules(t *testing.T) {
	f := newFixture(t, "echo a >.gitignore; mkdir a b; touch a/x b/x")
	tree := f.open()
	settle()
	f.expect(f.call(tree, "echo b >.gitignore; sleep 0.1"), "~.gitignore")
	f.expect(f.call(tree, "echo 1 >a/x; echo 1 >b/x"), "~a/x")
}

func TestRulesAboveTheRoot(t *testing.T) {
	f := newFixture(t, `git init -q main; cd main; git commit -q --allow-empty -m 0; echo '*.x' >.git/info/exclude
		git worktree add -q ../linked; cd ../linked; mkdir -p a/b out/c
		printf '/a/b/top\n/b\nout\n' >.gitignore; echo b/mid >a/.gitignore; echo '*' >../.gitignore`)
	top := f.root
	if f.open().InGit() {
		t.Error("InGit outside a repository")
	}
	f.root = filepath.Join(top, "linked/a/b")
	if !f.open().InGit() {
		t.Error("not InGit below a linked work tree")
	}
	f.expect(f.call(f.open(), "touch top mid b f.x"), "+b")
	f.root = filepath.Join(top, "linked/out/c")
	f.expect(f.call(f.open(), "touch f"), "+f")
}

func TestExcluded(t *testing.T) {
	f := newFixture(t, "ln -s . self")
	f.opts = Options{Cache: filepath.Join(f.root, "cache"), Exclude: []string{filepath.Join(f.root, "self/data"), filepath.Dir(f.root)}}
	f.expect(f.call(f.open(), "mkdir data; touch data/x cache/x f"), "+f")
	f.opts.Exclude = []string{f.root}
	if _, err := f.open().Begin(t.Context()); err == nil {
		t.Error("an excluded root was scanned")
	}
}

func TestLargeFileIsOnlyHashed(t *testing.T) {
	f := newFixture(t, "printf 1234 >a; printf 12345 >b")
	f.opts.KeptSize = 4
	tree := f.open()
	changes := f.call(tree, "rm a; printf 54321 >b")
	f.expect(changes, "-a ~b")
	if got := changes[1].After; got.Hash != events.Sum([]byte("54321")) || got.Size != 5 {
		t.Errorf("image: %+v", got)
	}
	f.expectContent(tree, "1234", true)
	f.expectContent(tree, "12345", false)
	settle()
	f.call(tree, "")
	f.opts.KeptSize = 5
	tree = f.open()
	f.call(tree, "rm b")
	f.expectContent(tree, "54321", true)
}

func TestStampSettlesOnlyAfterItsTick(t *testing.T) {
	at := time.Unix(1000, 5)
	fine, whole := stamp{ctime: at.UnixNano()}, stamp{ctime: 1000 * int64(time.Second)}
	for i, c := range []struct {
		stamp       stamp
		after       time.Duration
		local, want bool
	}{
		{fine, -time.Hour, true, false},
		{fine, 10 * time.Millisecond, true, false},
		{fine, time.Second, true, true},
		{fine, 2 * time.Second, false, false},
		{whole, 2 * time.Second, true, false},
		{whole, 4 * time.Second, true, true},
		{stamp{mtime: at.UnixNano()}, time.Second, false, false},
	} {
		if got := c.stamp.settledAt(at.Add(c.after), c.local); got != c.want {
			t.Errorf("case %d: settled is %v", i, got)
		}
	}
}

// A kernel with fine timestamps never repeats a stamp, so the repeat is forged.
func TestUnsettledStampIsNotBelieved(t *testing.T) {
	f := newFixture(t, "echo a >a")
	tree := f.open()
	baseline := must(tree.Begin(t.Context()))
	f.sh("echo b >a; touch b")
	s := must(tree.newScan(t.Context()))
	defer s.close()
	root, file := tree.latest, tree.latest.child("a")
	root.stamp, root.settled = must(s.top.stat()), false
	file.stamp, file.settled = must(s.top.lstat("a")), false
	f.expect(must(tree.Since(t.Context(), baseline)), "~a +b")
}

func TestNewProcessReadsOnlyWhatChanged(t *testing.T) {
	f := newFixture(t, "mkdir d; echo a >d/a; echo b >d/b")
	settle()
	f.call(f.open(), "echo c >d/b")
	tree := f.open()
	check(tree.store.refresh())
	s := must(tree.newScan(t.Context()))
	defer s.close()
	if !s.local {
		t.Skip("stamps settle slowly on this file system")
	}
	must(s.walk(must(loadState(tree.cache.path(latestFile)))))
	if len(s.unread) != 1 || s.unread[0].node.name != "b" {
		t.Errorf("to be read: %+v", s.unread)
	}
}

func TestFileThatNeverHoldsStill(t *testing.T) {
	f := newFixture(t, "")
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			check(os.WriteFile(filepath.Join(f.root, "f"), bytes.Repeat([]byte{byte(i)}, 1+i%7*50_000), 0o644))
		}
	})
	defer writer.Wait()
	defer stop()
	tree := f.open()
	for seen := 0; seen < 40; {
		baseline := must(tree.Begin(ctx))
		for _, c := range must(tree.Since(ctx, baseline)) {
			for _, image := range []events.FileState{c.Before, c.After} {
				if data, ok := tree.Content(image.Hash); !image.IsZero() && (!ok || int64(len(data)) != image.Size) {
					t.Fatalf("%+v has %d bytes, %v", image, len(data), ok)
				}
			}
			seen++
		}
		tree.End(baseline)
	}
}

func TestLimits(t *testing.T) {
	f := newFixture(t, "echo m >.gitignore; mkdir m; touch m/1 m/2 m/3; printf 1234 >a; printf 1234567890 >b")
	f.opts.KeptSize = 5
	for _, l := range []limits{{2, 6, 16}, {3, 5, 16}, {3, 6, 15}} {
		tree := f.open()
		tree.limits = l
		if _, err := tree.Begin(t.Context()); !errors.Is(err, errTooLarge) || !strings.Contains(err.Error(), "--checkpoints files") {
			t.Errorf("%+v: %v", l, err)
		}
		f.expectContent(tree, "1234", false)
	}
	tree := f.open()
	tree.limits = limits{3, 6, 16}
	f.expect(f.call(tree, "printf xyz >c; printf vwxyz >d"), "+c +d")
	f.expectContent(tree, "xyz", true)
	f.expectContent(tree, "vwxyz", false)
}

func TestFailedScanReportsNoChanges(t *testing.T) {
	f := newFixture(t, "touch a")
	tree := f.open()
	baseline := must(tree.Begin(t.Context()))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if changes, err := tree.Since(ctx, baseline); !errors.Is(err, context.Canceled) || changes != nil {
		t.Errorf("cancelled: %v, %v", changes, err)
	}
	f.expect(must(tree.Since(t.Context(), baseline)), "")
	check(os.RemoveAll(f.root))
	if changes, err := tree.Since(t.Context(), baseline); !errors.Is(err, os.ErrNotExist) || changes != nil {
		t.Errorf("no root: %v, %v", changes, err)
	}
}

func TestProgress(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "printf 123 >a; printf 45 >b")
	reports := make(chan [2]int64, 100)
	f.opts.Progress = func(files int, bytes int64) { reports <- [2]int64{int64(files), bytes} }
	s := must(f.open().newScan(t.Context()))
	defer s.close()
	must(s.walk(nil))
	check(s.readAll(func(events.Hash, []byte) error { return nil }))
	for len(reports) > 0 {
		<-reports
	}
	if got := <-reports; got != [2]int64{2, 5} {
		t.Errorf("progress: %v", got)
	}
}

func TestCopy(t *testing.T) {
	f := newFixture(t, `mkdir -p .git d/e m ro; echo m >.gitignore; touch m/x .git/HEAD ro/f; echo a >d/a
		chmod 2751 d/a; chmod 555 ro; ln -s /nowhere d/l; mkfifo p`)
	dir := scratchDir(t)
	check(f.open().Copy(t.Context(), dir))
	f.expect(naiveChanges(naiveWalk(f.root, false), naiveWalk(dir, false)), "-.git -.git/HEAD -m -m/x -p")
	if err := f.open().Copy(t.Context(), dir); err == nil {
		t.Error("copied over files")
	}
}
