package worktree

import (
	"context"
	"strings"
)

// HasCommit reports whether dir lies at prefix in a repository that has a commit.
func HasCommit(ctx context.Context, dir, prefix, commit string) bool {
	g := git{dir: dir}
	found, err := g.run(ctx, "rev-parse", "--show-prefix")
	if err != nil || strings.TrimSuffix(found, "/") != prefix {
		return false
	}
	_, err = g.run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", commit+"^{commit}")
	return err == nil
}
