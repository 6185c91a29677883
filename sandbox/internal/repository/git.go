package repository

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

// Git runs the git program so that it writes nothing to a repository unasked, and does not start
// the programs that the repository's configuration names.
type Git struct {
	Dir string
	env []string
}

// NewGit returns a Git that takes no setting from the environment's GIT_ variables. It is for
// commands that read no file of the work tree; see [Git.WithoutFilters].
func NewGit(dir string) Git {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GIT_") })
	return Git{dir, env}.With("GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=",
		"GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1")
}

// WithoutFilters turns off the filters, such as that of LFS, which write to .git.
func (g Git) WithoutFilters(ctx context.Context) (Git, error) {
	keys, err := g.List(ctx, "config", "--list", "--name-only", "-z")
	if err != nil {
		return Git{}, err
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, "filter.") })
	for i, key := range keys {
		g = g.With(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", i))
	}
	return g.With(fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(keys))), nil
}

// With adds variables.
func (g Git) With(env ...string) Git { return Git{g.Dir, slices.Concat(g.env, env)} }

// Run returns the output.
func (g Git) Run(ctx context.Context, input string, args ...string) (string, error) {
	// Older versions take any value of core.fsmonitor but the empty one for a program.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.splitIndex=false"}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = g.Dir, g.env, strings.NewReader(input), &stderr, time.Second
	out, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil && stderr.Len() > 0:
		return "", fmt.Errorf("git in %s: %s: %w", g.Dir, bytes.TrimSpace(stderr.Bytes()), err)
	case err != nil:
		return "", fmt.Errorf("git in %s: %w", g.Dir, err)
	}
	return string(out), nil
}

// Line returns output that is one line.
func (g Git) Line(ctx context.Context, args ...string) (string, error) {
	out, err := g.Run(ctx, "", args...)
	return strings.TrimSuffix(out, "\n"), err
}

// List returns output whose records end in NUL.
func (g Git) List(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.Run(ctx, "", args...)
	return records(out), err
}

func records(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// Head returns "" in a repository with no commit.
func (g Git) Head(ctx context.Context) (string, error) {
	commit, err := g.Line(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", nil
	}
	return commit, err
}
