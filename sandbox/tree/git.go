package tree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// git runs the git program so that it neither writes to a repository nor starts
// the programs that the repository's configuration names.
type git struct {
	dir string
	env []string
}

func newGit(ctx context.Context, dir string) (git, error) {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GIT_") })
	g := git{dir, env}.with("GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_TERMINAL_PROMPT=0")
	keys, err := g.list(ctx, "config", "--list", "--name-only", "-z")
	if err != nil {
		return git{}, err
	}
	// A filter such as that of LFS writes to .git. An empty value turns it off.
	keys = slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, "filter.") })
	for i, key := range keys {
		g = g.with(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", i))
	}
	return g.with(fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(keys))), nil
}

// Forced returns the paths below root that git tracks despite an ignore rule, or none if git cannot say.
func Forced(ctx context.Context, root string) []string {
	if _, _, ok := findRepository(root); !ok {
		return nil
	}
	g, err := newGit(ctx, root)
	if err != nil {
		return nil
	}
	paths, _ := g.list(ctx, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
	return paths
}

func (g git) with(env ...string) git { return git{g.dir, slices.Concat(g.env, env)} }

func (g git) run(ctx context.Context, input string, args ...string) (string, error) {
	// Older versions take any value of core.fsmonitor but the empty one for a program.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.splitIndex=false"}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = g.dir, g.env, strings.NewReader(input), &stderr, time.Second
	out, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil && stderr.Len() > 0:
		return "", fmt.Errorf("git in %s: %s: %w", g.dir, bytes.TrimSpace(stderr.Bytes()), err)
	case err != nil:
		return "", fmt.Errorf("git in %s: %w", g.dir, err)
	}
	return string(out), nil
}

// line returns output that is one line.
func (g git) line(ctx context.Context, args ...string) (string, error) {
	out, err := g.run(ctx, "", args...)
	return strings.TrimSuffix(out, "\n"), err
}

// list returns output whose records end in NUL.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.run(ctx, "", args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// head returns "" in a repository with no commit.
func (g git) head(ctx context.Context) (string, error) {
	commit, err := g.line(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", nil
	}
	return commit, err
}
