package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestRecoveryAfterKill(t *testing.T) {
	f := newFixture(t, "printf old >a")
	baseline, kill := f.spawn("begin")
	f.sh("printf new >a")
	kill()
	tree := f.open()
	f.expectContent(tree, "old", true)
	f.expect(must(tree.Since(t.Context(), baseline)), "~a")
	f.expectContent(f.open(), "new", true)

	// A dead call contests nobody, but its changes now include another's.
	f.expect(f.call(f.open(), "touch b"), "+b")
	f.expect(must(tree.Since(t.Context(), baseline)), "~a! +b!")
	tree.End(baseline)
	for _, name := range []string{baseline, "", "../latest"} {
		if _, err := tree.Since(t.Context(), name); !errors.Is(err, errNoBaseline) {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestContention(t *testing.T) {
	f := newFixture(t, "")
	ctx, one, two := t.Context(), f.open(), f.open()

	baseline := must(one.Begin(ctx))
	f.expect(f.call(two, "touch a"), "+a!")
	f.expect(must(one.Since(ctx, baseline)), "+a!")
	f.expect(f.call(two, "touch b"), "+b")
	one.End(baseline)

	baseline = must(one.Begin(ctx))
	must(one.Lock(ctx))()
	f.expect(f.call(one, "touch c"), "+c")
	f.expect(must(one.Since(ctx, baseline)), "+c")

	baseline = must(one.Begin(ctx))
	must(two.Lock(ctx))()
	f.sh("touch d")
	f.expect(must(one.Since(ctx, baseline)), "+d!")

	for _, role := range []string{"begin", "lock"} {
		_, kill := f.spawn(role)
		f.expect(f.call(one, "touch e"), "+e!")
		kill()
		f.expect(f.call(one, "rm e"), "-e")
	}
}

func TestLockExcludes(t *testing.T) {
	f := newFixture(t, "")
	tree := f.open()
	expectBlocked := func() {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		defer cancel()
		if _, err := tree.Lock(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("a second holder: %v", err)
		}
	}
	_, kill := f.spawn("lock")
	expectBlocked()
	kill()
	defer must(tree.Lock(t.Context()))()
	expectBlocked()
}

func TestBaselineOutlivesProcessesKilledWhileCollecting(t *testing.T) {
	f := newFixture(t, "printf precious >a")
	baseline, kill := f.spawn("begin")
	kill()
	f.sh("rm a; touch churn")
	for i := range 10 {
		_, first := f.spawn("churn")
		_, second := f.spawn("churn")
		time.Sleep(time.Duration(3*i) * time.Millisecond)
		f.expectContent(f.open(), "precious", true)
		first()
		second()
	}
	f.expect(must(f.open().Since(t.Context(), baseline)), "-a! +churn!")
	f.expectContent(f.open(), "precious", true)
}

func TestLostCache(t *testing.T) {
	f := newFixture(t, "printf old >a")
	tree := f.open()
	settle()
	baseline := must(tree.Begin(t.Context()))
	check(os.RemoveAll(f.opts.Cache))
	if _, err := tree.Since(t.Context(), baseline); !errors.Is(err, errNoBaseline) {
		t.Errorf("Since: %v", err)
	}
	f.expect(f.call(tree, "rm a"), "-a")
	f.expectContent(tree, "old", true)
	for path, image := range naiveWalk(filepath.Dir(f.opts.Cache), false) {
		if image.Mode&0o077 != 0 {
			t.Errorf("%s has mode %o", path, image.Mode)
		}
	}
}

func TestDamagedCache(t *testing.T) {
	for _, fromEnd := range []int{1, 20, 60, 1 << 20} {
		f := newFixture(t, "printf old >a")
		settle()
		baseline, kill := f.spawn("begin")
		kill()
		check(filepath.Walk(f.opts.Cache, func(path string, info fs.FileInfo, err error) error {
			if err != nil || info.IsDir() || info.Size() == 0 {
				return err
			}
			data := must(os.ReadFile(path))
			data[max(0, len(data)-fromEnd)] ^= 1
			return os.WriteFile(path, data, 0o600)
		}))
		tree := f.open()
		if _, err := tree.Since(t.Context(), baseline); !errors.Is(err, errNoBaseline) {
			t.Errorf("Since: %v", err)
		}
		f.expectContent(tree, "old", false)
		f.expect(f.call(tree, "rm a"), "-a")
		f.expectContent(f.open(), "old", true)
	}
}

func TestCacheThatCannotGrow(t *testing.T) {
	f := newFixture(t, "")
	line, _ := f.spawn("cramped")
	if want := "+big false use the checkpoint cache " + f.opts.Cache; !strings.HasPrefix(line, want) {
		t.Errorf("got %q, want %q", line, want)
	}
	tree := f.open()
	if left := must(os.ReadDir(tree.cache.path(tempDir))); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	f.expect(f.call(tree, "rm big"), "-big")
	if err := tree.cache.explain(&fs.PathError{Err: syscall.ENOSPC}); !strings.Contains(err.Error(), "is full") {
		t.Errorf("a full disk: %v", err)
	}
}

func TestCollection(t *testing.T) {
	f := newFixture(t, "printf stays >a; printf abandoned >b; printf returns >c")
	_, kill := f.spawn("begin")
	kill()
	f.sh("rm b")
	tree := f.open()
	for i := range 5 {
		f.call(tree, fmt.Sprintf("printf v%d >c", i))
	}
	age(tree.cache, 2*grace)
	f.call(tree, "")
	for content, want := range map[string]bool{"stays": true, "abandoned": true, "v4": true, "v0": false} {
		f.expectContent(tree, content, want)
	}
	if packs := must(os.ReadDir(tree.cache.path(packsDir))); len(packs) != 1 {
		t.Errorf("packs: %v", packs)
	}

	age(tree.cache, 2*retention)
	f.call(tree, "")
	f.expectContent(tree, "abandoned", false)
	f.expectContent(tree, "stays", true)
}

func TestCollectionSparesAnAfterImageInAnOldPack(t *testing.T) {
	f := newFixture(t, "printf first >a")
	tree := f.open()
	f.call(tree, "printf second >a")
	baseline := must(tree.Begin(t.Context()))
	age(tree.cache, 2*grace)
	f.sh("printf first >a")
	f.expect(must(tree.Since(t.Context(), baseline)), "~a")
	f.sh("rm a")
	f.call(f.open(), "")
	f.expectContent(tree, "first", true)
}

func TestEviction(t *testing.T) {
	f := newFixture(t, "")
	tree := f.open()
	f.call(tree, "")
	other := func(open bool) cache {
		o := newFixture(t, "echo x >a")
		o.opts = f.opts
		tree := o.open()
		if baseline := must(tree.Begin(t.Context())); !open {
			tree.End(baseline)
		}
		return tree.cache
	}
	busy, recent, idle, old := other(true), other(false), other(false), other(false)
	age(busy, 2*retention)
	age(idle, 2*grace)
	age(old, 2*retention)
	for round, want := range []map[cache]bool{{busy: true, recent: true, idle: true, old: false}, {busy: true, recent: true, idle: false}} {
		tree.cache.evictOthers(idleBudget * int64(1-round))
		for c, kept := range want {
			if _, err := os.Stat(string(c)); (err == nil) != kept {
				t.Errorf("round %d: kept is %v: %v", round, kept, err)
			}
		}
	}
}
