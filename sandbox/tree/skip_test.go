package tree

import (
	"slices"
	"testing"
)

func skipping(paths ...string) func(string) bool {
	return func(rel string) bool { return slices.Contains(paths, rel) }
}

func TestSkippedPathsAreNeverKeptOrRecorded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "git init -q; mkdir dir vault; printf one >dir/key; printf two >vault/a; printf open >dir/a")
	f.opts.Skip = skipping("dir/key", "vault", "new")
	tree := f.open()
	f.expect(must(tree.Base(t.Context())).Changes, "+dir +dir/a")
	f.expect(f.call(tree, "printf three >dir/key; printf four >new; rm -r vault; touch b"), "+b")
	for _, content := range []string{"one", "two", "three", "four"} {
		f.expectContent(tree, content, false)
	}
	f.expectContent(tree, "open", true)
}

func TestAChangeOfSkipIsNoChangeOfFiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "mkdir a b c; printf one >a/f; printf two >b/f; printf three >c/f")
	settle()
	f.opts.Skip = skipping("a")
	first := f.open()
	baseline := must(first.Begin(t.Context()))
	check(first.Close())
	f.sh("rm -r c")
	f.opts.Skip = skipping("b", "c")
	tree := f.open()
	f.expect(must(tree.Since(t.Context(), baseline)), "")
	f.expect(f.call(tree, "rm a/f b/f"), "-a/f")
	f.expectContent(tree, "one", true)
}
