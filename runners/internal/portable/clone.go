package portable

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spool-runtime/spool/events"
)

const cloneTimeout = 15 * time.Minute

// OfRepo returns the base that a runner clones. A local path is made absolute.
func OfRepo(repo events.Repo) (*events.Portable, error) {
	if _, err := os.Stat(repo.URL); err == nil {
		if repo.URL, err = filepath.Abs(repo.URL); err != nil {
			return nil, err
		}
	}
	return &events.Portable{Repo: &repo}, repo.Validate()
}

// Clone checks out one commit of a repository in the empty directory dir, and returns its id.
// secret is a token, or USER:PASSWORD, for HTTP. It goes only to that URL's host, and into no file or argument.
func Clone(ctx context.Context, repo events.Repo, secret, dir string) (commit string, err error) {
	ctx, stop := context.WithTimeout(ctx, cloneTimeout)
	defer stop()
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return slices.ContainsFunc([]string{"GIT_DIR=", "GIT_WORK_TREE=", "GIT_INDEX_FILE=", "GIT_OBJECT_DIRECTORY=", "GIT_COMMON_DIR="}, func(p string) bool { return strings.HasPrefix(v, p) })
	})
	env = append(env, "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=https:http:ssh:git:file", "GIT_LFS_SKIP_SMUDGE=1")
	// A stalled fetch also ends if its runner has been killed.
	env = append(env, "GIT_HTTP_LOW_SPEED_LIMIT=1", fmt.Sprint("GIT_HTTP_LOW_SPEED_TIME=", cloneTimeout.Seconds()))
	for _, args := range [][]string{
		{"init", "-q", "--template="},
		{"fetch", "-q", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", repo.URL, cmp.Or(repo.Ref, "HEAD")},
		{"checkout", "-q", "--no-recurse-submodules", "--detach", "FETCH_HEAD"},
		{"rev-parse", "HEAD"},
	} {
		var said bytes.Buffer
		cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-c", "core.hooksPath=" + os.DevNull, "-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args)...)
		cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = dir, env, &said, time.Second
		if args[0] == "fetch" {
			cmd.Env = slices.Concat(env, credentialSettings(repo.URL, secret))
		}
		// The transport is a process of its own, which would outlive git.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		out, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("git %s: %w: %.1000s; check the URL, the ref and the credential", args[0], err, bytes.TrimSpace(said.Bytes()))
		}
		commit = strings.TrimSpace(string(out))
	}
	return commit, nil
}

// credentialSettings returns the variables that make git send a secret to the host of an HTTP address. The header is
// scoped to that host, so it is left out if the runner's own url.insteadOf leads elsewhere. It would follow a redirect, so none is followed.
func credentialSettings(address, secret string) []string {
	u, err := url.Parse(address)
	if secret == "" || err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	if !strings.Contains(secret, ":") {
		secret = "x-access-token:" + secret
	}
	settings := [][2]string{
		{"http." + u.Scheme + "://" + u.Host + "/.extraHeader", "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(secret))},
		{"http.followRedirects", "false"},
		// A setting for a URL beats a general one, and the runner's configuration may have one.
		{"http." + address + ".followRedirects", "false"},
	}
	env := []string{fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))}
	for i, setting := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return env
}
