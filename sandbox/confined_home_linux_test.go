package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
)

func TestConfinedToolchainsShowNoCredentials(t *testing.T) {
	t.Parallel()
	s := newSite(t, "cd home; put .rye/credentials .local/share/gem/credentials .dotnet/corefx/cryptography/x509stores/a.pfx .linuxbrew/var/db sdk/notes n/notes")
	// Commands get each of these less the text between « and ».
	settings := map[string]string{
		".config/mise/config.toml":                "«[env]\nODD = 'abc'\n»[tools]\nnode = '22'\n",
		".proto/.prototools":                      "node = '22'\n«[env]\nODD = 'abc'\n»",
		".rye/config.toml":                        "[[sources]]\npassword = \"«a1b2c3d4»\"\n",
		".nvm/versions/node/v22/etc/npmrc":        "fund=false\n//a.example/:_authToken=«a1b2c3d4»\n",
		".pyenv/versions/3.12/pip.conf":           "index-url = https://u:«a1b2c3d4»@a.example/\n",
		".virtualenvs/app/bin/postactivate":       "export SECRET_KEY='«a1b2c3d4»'\n",
		"miniforge3/envs/app/conda-meta/state":    `{"env_vars": {"API_KEY": "«a1b2c3d4»"}}`,
		".local/share/uv/tools/a/uv-receipt.toml": "index = 'https://u:«a1b2c3d4»@a.example/'\n",
		".rbenv/vars":                             "GITHUB_TOKEN=«a1b2c3d4»\n",
	}
	want, got := map[string]string{}, map[string]string{}
	for name, marked := range settings {
		before, rest, _ := strings.Cut(marked, "«")
		private, after, _ := strings.Cut(rest, "»")
		want[name] = before + after
		must(t, os.MkdirAll(filepath.Dir(s.at("home/"+name)), 0o755))
		must(t, os.WriteFile(s.at("home/"+name), []byte(before+private+after), 0o644))
	}
	for name := range settings {
		got[name] = s.succeed("cat ~/" + name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	s.wantNote("")
	s.refuse(each("cat ~/%s", ".rye/credentials .local/share/gem/credentials .dotnet/corefx/cryptography/x509stores/a.pfx .linuxbrew/var/db sdk/notes n/notes")...)
	s.set(events.Settings{Sandbox: events.Sandbox{Readable: []string{"~/.rbenv/vars"}, Hidden: []string{"~/.nvm"}}})
	s.succeed("grep -q a1b2c3d4 ~/.rbenv/vars")
	s.refuse("cat ~/.nvm/versions/node/v22/etc/npmrc")
}

func TestConfinedGlobalGitSettings(t *testing.T) {
	t.Parallel()
	need(t, "git")
	s := newSite(t, `set_() { git config --global "$@"; }; set_ pretty.m %s; set_ url.git@a.example:.insteadOf a:; set_ url.git@a.example:.pushInsteadOf https://a.example/
		set_ url.ssh://git@b.example/.insteadOf https://b.example/; set_ url.git@c.example:.insteadOf https://c.example/; set_ url.https://short@d.example/.insteadOf d:
		set_ alias.ping '!curl -H "Authorization: Bearer a1b2c3d4e5f6"'; set_ http.extraHeader 'X: y'`)
	want := "pretty.m=%s\nurl.git@a.example:.insteadof=a:\nurl.git@a.example:.pushinsteadof=https://a.example/\n"
	if diff := cmp.Diff(want, s.succeed("git config --global --list | grep -v ^core")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	s.try("git config --global user.name x")
	s.wantNote(noteSettings)
}

func TestConfinedGitBorrowsOnlyTheUsersAlternates(t *testing.T) {
	t.Parallel()
	need(t, "git")
	s := newSite(t, `for name in src private; do git init -q home/$name; git -C home/$name commit -qm $name --allow-empty; done
		git clone -q --shared home/src home/middle; git clone -q --shared home/middle ws`)
	private := strings.TrimSpace(s.outside("git -C home/private rev-parse HEAD"))
	if diff := cmp.Diff("src\n", s.succeed("git log --format=%s")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	s.succeed("git init -q nested; echo ~/private/.git/objects | tee -a .git/objects/info/alternates >nested/.git/objects/info/alternates")
	for _, dir := range []string{"ws", "ws/nested"} {
		s.options.Workspace = s.at(dir)
		s.set(events.Settings{})
		s.Notes()
		s.refuse("git cat-file -p " + private)
		s.wantNote(fmt.Sprintf(noteHidden, s.at("home/private/.git/objects")))
	}
}

func TestConfinedScriptsRunWhatTheyInstall(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	got := s.succeed(`for dir in $GOPATH $CARGO_HOME $PYTHONUSERBASE; do
		mkdir -p $dir/bin; name=new-$(basename $dir); printf '#!/bin/sh\necho ran\n' >$dir/bin/$name; chmod +x $dir/bin/$name; $name; done`)
	var hook strings.Builder
	_, err := s.Run(t.Context(), Command{Script: `command -v new-go; echo "[$PYTHONUSERBASE]"`, Output: &hook, Errors: new(strings.Builder)})
	must(t, err)
	if diff := cmp.Diff([]string{"ran\nran\nran\n", "[]\n"}, []string{got, hook.String()}); diff != "" {
		t.Errorf("a script and a hook (-want +got):\n%s", diff)
	}
}

func TestConfinedDescriptorsByProcessNumber(t *testing.T) {
	t.Parallel()
	need(t, "bash")
	s := newSite(t, "")
	got := s.succeed("exec 3>>log; (echo own >>/proc/$BASHPID/fd/3); echo parent | tee -a /proc/$$/fd/3 >/dev/null; cat log")
	if diff := cmp.Diff("own\nparent\n", got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	_, err := s.Start(t.Context(), "bg", "exec 3>other; echo $$ >pid; sleep 600", 0)
	must(t, err)
	s.succeed("until [ -s pid ]; do sleep 0.01; done")
	s.refuse("echo x >/proc/$(cat pid)/fd/3")
}
