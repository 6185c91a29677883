package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const heads = "refs/heads/"

// overrides keep the repository's programs from running, and its caches from hiding a change.
var overrides = []string{
	"-c", "core.hooksPath=" + os.DevNull,
	"-c", "core.fsmonitor=", // older versions take any other value for a program
	"-c", "core.untrackedCache=false",
	"-c", "core.ignoreStat=false",
	"-c", "submodule.recurse=false",
}

// inherited are the prefixes of the variables that say how git is installed, and not which repository is meant.
var inherited = []string{
	"GIT_CONFIG_GLOBAL=", "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM=", "GIT_EXEC_PATH=", "GIT_SSH", "GIT_SSL_", "GIT_LFS_",
}

// git runs the program in one directory.
type git struct {
	dir string
	env []string
	// locks are passed on, so that a git that outlives this process still holds them.
	locks []*os.File
}

// run returns the output without its last line end.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !slices.ContainsFunc(inherited, func(p string) bool { return strings.HasPrefix(v, p) })
	})
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-C", g.dir}, overrides, args)...)
	cmd.Env = slices.Concat(env, g.env, []string{"GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1"})
	cmd.Stderr, cmd.ExtraFiles = &stderr, g.locks
	// On this signal git removes its lock files, some of which the whole repository shares.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 2*time.Second
	out, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil:
		return "", fmt.Errorf("git %s in %s: %w: %.1000s", args[0], g.dir, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// refused reports whether git ran to its end and said no.
func refused(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.Exited()
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
