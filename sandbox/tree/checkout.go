package tree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/sandbox/internal/repository"
)

// WriteBase writes the files that bound's commit has under its prefix into the
// empty directory dir, without bound's changes. A submodule is an empty
// directory, and filters such as that of LFS are not run.
func WriteBase(ctx context.Context, bound events.WorkspaceBound, dir string) error {
	if err := ensureEmpty(dir); err != nil || bound.Commit == "" {
		return err
	}
	if err := writeCommit(ctx, bound, dir); err != nil {
		return fmt.Errorf("write commit %s of %s: %w", bound.Commit, bound.Repository, err)
	}
	return nil
}

// writeCommit checks out from the whole commit and then moves the files up, so
// that attributes above the prefix apply.
func writeCommit(ctx context.Context, bound events.WorkspaceBound, dir string) error {
	prefix := string(bound.Prefix)
	if strings.Trim(bound.Commit, "0123456789abcdef") != "" || prefix != "" && !filepath.IsLocal(prefix) || !filepath.IsAbs(string(bound.Repository)) {
		return os.ErrInvalid
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	g, err := repository.NewGit(string(bound.Repository)).WithoutFilters(ctx)
	if err != nil {
		return err
	}
	gitDir, err := g.Line(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(dir, ".spool-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	g.Dir = filepath.Join(scratch, "files")
	if err := os.MkdirAll(filepath.Join(g.Dir, prefix), 0o700); err != nil {
		return err
	}
	g = g.With("GIT_DIR="+gitDir, "GIT_WORK_TREE="+g.Dir, "GIT_INDEX_FILE="+filepath.Join(scratch, "index"))
	if err := checkOut(ctx, g, bound.Commit, prefix); err != nil {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(g.Dir, prefix))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(g.Dir, prefix, entry.Name()), filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func checkOut(ctx context.Context, g repository.Git, commit, prefix string) error {
	run := func(input string, args ...string) (string, error) {
		return g.Run(ctx, input, append([]string{"-c", "core.sparseCheckout=false", "-c", "index.sparse=false", "-c", "submodule.recurse=false"}, args...)...)
	}
	if _, err := run("", "read-tree", commit); err != nil {
		return err
	}
	listed, err := run("", "ls-files", "-z")
	if err != nil {
		return err
	}
	paths := slices.DeleteFunc(strings.SplitAfter(listed, "\x00"), func(path string) bool {
		return prefix != "" && !strings.HasPrefix(path, prefix+"/")
	})
	_, err = run(strings.Join(paths, ""), "checkout-index", "-z", "--stdin")
	return err
}
