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

// Login says who a clone asks as.
type Login struct {
	// Secret is a token, or USER:PASSWORD, for HTTP. It goes only to the URL's host, and into no file or argument.
	Secret string
	// Users lets git use the SSH keys, credential helpers and other settings of this process's user.
	Users bool
}

// setting is a key of git's configuration, and its value.
type setting struct{ key, value string }

// Clone checks out one commit of a repository in the empty directory dir, and returns its id.
func Clone(ctx context.Context, repo events.Repo, login Login, dir string) (commit string, err error) {
	ctx, stop := context.WithTimeout(ctx, cloneTimeout)
	defer stop()
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return slices.ContainsFunc([]string{"GIT_DIR=", "GIT_WORK_TREE=", "GIT_INDEX_FILE=", "GIT_OBJECT_DIRECTORY=", "GIT_COMMON_DIR="}, func(p string) bool { return strings.HasPrefix(v, p) })
	})
	protocols, advice := "https:http:ssh:git:file", "check the URL, the ref and the credential"
	var settings []setting
	if !login.Users {
		home, err := os.MkdirTemp(filepath.Dir(dir), "home-")
		if err != nil {
			return "", err
		}
		defer os.RemoveAll(home)
		env, settings = anonymous(ctx, env, repo.URL, home)
		protocols, advice = "https:http:git", "check the URL and the ref; a private repository needs --repo-credential, or a runner with --allow-git-login"
	}
	settings = append(settings, credentialSettings(repo.URL, login.Secret)...)
	env = append(env, "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL="+protocols, "GIT_LFS_SKIP_SMUDGE=1")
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
			cmd.Env = slices.Concat(env, variablesOf(settings))
		}
		// The transport is a process of its own, which would outlive git.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		out, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("git %s: %w: %.1000s; %s", args[0], err, bytes.TrimSpace(said.Bytes()), advice)
		}
		commit = strings.TrimSpace(string(out))
	}
	return commit, nil
}

// credentialSettings returns the settings that make git send a secret to the host of an HTTP address. The header is
// scoped to that host, so it is left out if the runner's own url.insteadOf leads elsewhere. It would follow a redirect, so none is followed.
func credentialSettings(address, secret string) []setting {
	u, err := url.Parse(address)
	if secret == "" || err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	if !strings.Contains(secret, ":") {
		secret = "x-access-token:" + secret
	}
	return []setting{
		{"http." + u.Scheme + "://" + u.Host + "/.extraHeader", "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(secret))},
		{"http.followRedirects", "false"},
		// A setting for a URL beats a general one, and the runner's configuration may have one.
		{"http." + address + ".followRedirects", "false"},
	}
}

// variablesOf returns the variables that give git the settings.
func variablesOf(settings []setting) []string {
	if len(settings) == 0 {
		return nil
	}
	env := []string{fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))}
	for i, each := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, each.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, each.value))
	}
	return env
}
