package runners_test

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

// credentialTrap is a server that counts the requests which bring it a credential.
func credentialTrap(t *testing.T) (*httptest.Server, *atomic.Int64) {
	caught := new(atomic.Int64)
	trap := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "" {
			caught.Add(1)
		}
		out.WriteHeader(http.StatusNotFound)
	}))
	t.Cleanup(trap.Close)
	return trap, caught
}

func TestAGitCredentialGoesOnlyToItsHosts(t *testing.T) {
	const token = "token-0123456789"
	trap, caught := credentialTrap(t)
	repo := project(t, fmt.Sprintf(`git init -q; echo one > a
		printf '[submodule "sub"]\npath = sub\nurl = %s/sub.git\n' > .gitmodules
		git add -A; git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,sub
		git -c user.name=t -c user.email=t@example.com commit -qm 1`, trap.URL))
	backend := &cgi.Handler{Path: must(exec.LookPath("git")), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repo, "GIT_HTTP_EXPORT_ALL=1"}}
	forge := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		switch {
		case password != token:
			out.WriteHeader(http.StatusForbidden)
		case strings.HasPrefix(req.URL.Path, "/moved"):
			http.Redirect(out, req, trap.URL+req.URL.RequestURI(), http.StatusFound)
		default:
			backend.ServeHTTP(out, req)
		}
	}))
	defer forge.Close()
	// The runner's own configuration of git must not widen the binding.
	home := t.TempDir()
	put(home, "gitconfig", fmt.Sprintf("[url %q]\ninsteadOf = %s/mirrored\n[http %q]\nfollowRedirects = true\n[submodule]\nrecurse = true\nactive = .\n", trap.URL+"/mirror", forge.URL, forge.URL))
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, "gitconfig"))
	t.Setenv("SPOOL_CREDENTIAL_FORGE", token)
	t.Setenv("SPOOL_CREDENTIAL_FORGE_HOSTS", " "+forge.URL+"/,\r\n")
	t.Setenv("SPOOL_CREDENTIAL_UNBOUND", token)

	w := newNursery(t, obeying)
	p := w.machine("one")
	p.serve(runners.ServeOptions{})
	submit := func(url, credential string) events.SessionID {
		task := taskOf("", "", toolCall("read_file", "path", "a"))
		task.Repo, task.Settings.Tools = events.Repo{URL: url, Credential: credential}, "read_file"
		return must(p.Submit(w.ctx, task, "")).ID()
	}
	contains(t, "a clone from the listed host", p.wait(submit(forge.URL+"/.git", "forge")).Result, "one")
	fails(t, p.wait(submit(forge.URL+"/moved.git", "forge")), events.CodePortable, "302")
	fails(t, p.wait(submit(forge.URL+"/mirrored.git", "forge")), events.CodePortable, "not found")
	contains(t, "another host", p.reasonToWait(submit(trap.URL+"/a.git", "forge")), "does not send the credential forge to "+trap.URL)
	contains(t, "no list", p.reasonToWait(submit(trap.URL+"/a.git", "unbound")), "SPOOL_CREDENTIAL_UNBOUND_HOSTS")
	equal(t, "credentials that reached another host", caught.Load(), 0)
}

func TestASourcesCredentialGoesOnlyToItsHosts(t *testing.T) {
	trap, caught := credentialTrap(t)
	listed, delivered := credentialTrap(t)
	t.Setenv("SPOOL_CREDENTIAL_FEED_KEY", "token-0123456789")
	t.Setenv("SPOOL_CREDENTIAL_FEED_KEY_HOSTS", listed.URL)
	t.Setenv("RUNNERS_KEY", "key-0123456789")
	w := newWorld(t, turns())
	p := w.start(w.data)
	private := events.Settings{Web: events.Web{AllowPrivate: []string{"127.0.0.1"}}}
	p.serve(runners.ServeOptions{Clients: runners.ClientPolicy{Settings: private}})
	p.serve(runners.ServeOptions{Pool: "strict"})
	pull := func(url, credential string, pool events.Pool) events.Text {
		manifest := events.Manifest{
			Key: fmt.Sprintf("feed-%.8s", events.Sum([]byte(url+credential))), Title: "A feed", Index: "news", Tag: "tag", Detection: events.DetectETag,
			Fetch: events.Fetch{URL: events.Text(url), Credential: credential}, Cadence: events.Cadence{Kind: events.CadenceInterval, Expression: "1d"},
		}
		settings := private.With(events.Settings{Secrets: []string{"RUNNERS_KEY"}})
		id := must(p.AddSource(w.ctx, manifest, runners.SourceOptions{Pool: pool, Settings: settings})).ID()
		var pulls []events.SourcePulled
		w.eventually("a pull", func() bool {
			pulls = payloads[events.SourcePulled](p.log(id))
			return len(pulls) > 0
		})
		return pulls[0].Error.Message
	}
	contains(t, "the listed host", pull(listed.URL, "feed-key", ""), "404")
	contains(t, "another host", pull(trap.URL, "feed-key", ""), "does not send the credential")
	contains(t, "a variable that the client calls a secret", pull(trap.URL, "RUNNERS_KEY", ""), "SPOOL_CREDENTIAL_RUNNERS_KEY_HOSTS")
	contains(t, "a private host", pull(trap.URL, "", "strict"), "does not allow web.allow_private")
	equal(t, "credentials that reached their host", delivered.Load(), 1)
	equal(t, "credentials that reached another", caught.Load(), 0)
}

func TestAClientsCloneHasNoneOfTheRunnersLogins(t *testing.T) {
	repo := project(t, `git init -q; echo one > a; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm 1`)
	backend := &cgi.Handler{Path: must(exec.LookPath("git")), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repo, "GIT_HTTP_EXPORT_ALL=1"}}
	var logins atomic.Int64
	forge := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") == "" {
			out.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		logins.Add(1)
		backend.ServeHTTP(out, req)
	}))
	defer forge.Close()
	w := newNursery(t, obeying)
	p := w.machine("one")
	p.serve(runners.ServeOptions{})
	p.serve(runners.ServeOptions{Pool: "lending", Clients: runners.ClientPolicy{GitLogin: true}})
	task := taskOf("", "", toolCall("read_file", "path", "a"))
	task.Repo.URL, task.Settings.Tools = forge.URL+"/.git", "read_file"
	for name, file := range map[string][2]string{
		"a helper": {".gitconfig", "[credential]\nhelper = \"!f() { echo username=u; echo password=p; }; f\"\n"},
		"a header": {".gitconfig", "[http]\nextraHeader = Authorization: Bearer t\n"},
		"netrc":    {".netrc", "machine 127.0.0.1 login u password p\n"},
	} {
		home := t.TempDir()
		put(home, file[0], file[1])
		t.Setenv("HOME", home)
		t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, ".gitconfig"))
		logins.Store(0)
		fails(t, p.wait(must(p.Submit(w.ctx, task, "")).ID()), events.CodePortable, "--allow-git-login")
		equal(t, "logins with "+name, logins.Load(), 0)
		contains(t, "an allowed clone with "+name, p.wait(must(p.Submit(w.ctx, task, "lending")).ID()).Result, "one")
		contains(t, "the user's own clone with "+name, must(p.Run(w.ctx, task)).Result, "one")
	}
	t.Setenv("GIT_SSH_COMMAND", "false") // so that nothing connects, whatever the runner does
	for _, url := range []string{"git@forge.invalid:a.git", "ssh://forge.invalid/a.git"} {
		task.Repo.URL = url
		contains(t, url, p.reasonToWait(must(p.Submit(w.ctx, task, "")).ID()), "SSH keys")
	}
}
