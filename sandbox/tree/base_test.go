package tree

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spool-runtime/spool/events"
)

const committed = `git init -q; mkdir -p w/d w/gone; echo out >out; echo '*.o' >.gitignore
	for f in a b d/c gone/g; do echo $f >w/$f; done; chmod +x w/b; ln -s a w/l
	git add .; git commit -qm 1
`

func TestBaseAndWriteBaseGiveTheTree(t *testing.T) {
	for _, c := range []struct{ name, setup, root, changes, missing string }{
		{name: "clean", setup: committed},
		{name: "clean subdirectory", setup: committed + "echo x >out", root: "w"},
		{name: "no commit", setup: "git init -q; mkdir d; echo a >a; echo b >d/b; git add a", changes: "+a +d +d/b"},
		{name: "new subdirectory", setup: committed + "mkdir 'n*'; echo a >'n*/a'; touch no", root: "n*", changes: "+a"},
		{
			name: "dirty", root: "w", changes: "-a +b +d/c -gone -gone/g +l +moved +n +n/e +n/e/w\n", missing: "-x.o",
			setup: committed + "cd w; git mv a moved; chmod -x b; echo x >d/c; rm -r gone l; ln -s b l; mkdir -p n/e; touch 'n/e/w\n' x.o",
		},
		{name: "kinds", setup: committed + "cd w; rm -r a gone; mkdir a; touch a/x d/g; ln -s d gone", root: "w", changes: "+a +a/x +d/g +gone -gone/g"},
		{name: "assumed unchanged", setup: committed + "git update-index --assume-unchanged out; echo x >out", changes: "+out"},
		{name: "nested repository", setup: committed + "git init -q w/n; mkdir w/n/d; echo x >w/n/d/x", root: "w", changes: "+n +n/d +n/d/x"},
		{name: "submodule", setup: committed + "git init -q w/s; (cd w/s; touch x; git add x; git commit -qm 1); git add w/s; git commit -qm 2", root: "w", missing: "-s/x"},
		{name: "linked work tree", setup: committed + "git worktree add -q linked; echo x >linked/w/a", root: "linked/w", changes: "+a"},
		{name: "attributes above", setup: committed + "echo 'a eol=crlf' >.gitattributes; git add .; git commit -qm 2; rm w/a; git checkout -q w/a", root: "w"},
		{name: "programs", changes: "+.gitattributes", setup: committed + `echo '* filter=f' >.gitattributes; touch -t 200101010000 out
			git config core.splitIndex true; git update-index --split-index
			printf '#!/bin/sh\ntouch %s/.git/ran; cat\n' "$PWD" >.git/hooks/post-index-change; chmod +x .git/hooks/post-index-change
			for key in core.fsmonitor filter.f.clean filter.f.smudge; do git config $key "$PWD/.git/hooks/post-index-change"; done
			git config filter.f.required true`},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, c.setup)
			top := f.root
			f.root = filepath.Join(top, c.root)
			head := f.sh("git rev-parse -q --verify HEAD || true")
			untouched := naiveWalk(top, false)
			t.Setenv("GIT_DIR", t.TempDir())
			t.Setenv("GIT_INDEX_FILE", filepath.Join(top, "index"))

			tree, dir := f.open(), scratchDir(t)
			bound := must(tree.Base(t.Context()))
			if bound.Commit != head || filepath.Join(string(bound.Repository), string(bound.Prefix)) != f.root {
				t.Errorf("bound: %+v", bound)
			}
			f.expect(bound.Changes, c.changes)
			if _, err := os.Stat(f.opts.Cache); c.changes == "" && err == nil {
				t.Error("a clean tree was copied")
			}
			check(WriteBase(t.Context(), bound, dir))
			f.expect(naiveChanges(untouched, naiveWalk(top, false)), "")

			got := naiveWalk(dir, false)
			for _, change := range bound.Changes {
				got[string(change.Path)] = change.After
				if change.After.Kind == events.FileRegular {
					if _, ok := tree.Content(change.After.Hash); !ok {
						t.Errorf("no content for %s", change.Path)
					}
				}
			}
			f.expect(naiveChanges(naiveWalk(f.root, true), got), c.missing)
		})
	}
}

func TestBaseKeepsWithinItsBudget(t *testing.T) {
	f := newFixture(t, "git init -q; printf small >z; mkdir data; touch data/log a b")
	check(os.Truncate(filepath.Join(f.root, "a"), baseBudget/2+1))
	check(os.Truncate(filepath.Join(f.root, "b"), baseBudget/2))
	f.opts.Exclude = []string{filepath.Join(f.root, "data")}
	tree := f.open()
	changes := must(tree.Base(t.Context())).Changes
	f.expect(changes, "+a +b +z")
	for _, c := range changes {
		if _, ok := tree.Content(c.After.Hash); ok != (c.Path != "a") || c.After.Hash.IsZero() {
			t.Errorf("%+v: kept is %v", c, ok)
		}
	}
}

func TestWriteBaseRefuses(t *testing.T) {
	f := newFixture(t, committed)
	good := must(f.open().Base(t.Context()))
	if err := WriteBase(t.Context(), good, f.root); err == nil {
		t.Error("wrote over files")
	}
	for _, bound := range []events.WorkspaceBound{
		{Repository: good.Repository, Commit: "0123456789012345678901234567890123456789"},
		{Repository: good.Repository, Commit: "--empty"},
		{Repository: good.Repository, Commit: good.Commit, Prefix: "../w"},
		{Repository: good.Repository + "/missing", Commit: good.Commit},
	} {
		dir := t.TempDir()
		if err := WriteBase(t.Context(), bound, dir); err == nil || len(must(os.ReadDir(dir))) > 0 {
			t.Errorf("%+v: %v, or files were left", bound, err)
		}
	}
}
