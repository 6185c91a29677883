package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	if err := replace(filepath.Join(dir, name), []byte(content)); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(filepath.Join(dir, name), 0o755); err != nil {
		t.Fatal(err)
	}
}

// user has the real tools, and a new home with files.
func user(t *testing.T, files map[string]string, env ...string) User {
	t.Helper()
	home := t.TempDir()
	write(t, home, ".config/go/telemetry/mode", "off")
	for name, content := range files {
		write(t, home, name, content)
	}
	own := User{Env: os.Environ()}
	return User{Env: append(env, "HOME="+home, "PATH="+os.Getenv("PATH"), "RUSTUP_HOME="+own.inHome(".rustup"))}
}

func TestToolsAreAsked(t *testing.T) {
	t.Parallel()
	for i, c := range []struct {
		works []string
		files map[string]string
		env   []string
		want  []Registry
	}{
		{
			works: []string{"version"}, env: []string{"GOPROXY=a.example|http://u:p@b.example:81/token,file:///x,direct", "GOSUMDB=c.example+key"},
			want: []Registry{{URL: "https://a.example"}, {URL: "http://b.example:81"}, {URL: "https://c.example"}},
		},
		{
			works: []string{"--version"}, files: map[string]string{".npmrc": "registry=http://a.example/\n@s:registry=http://b.example/\n"},
			want: []Registry{{URL: "http://b.example"}, {URL: "http://a.example"}},
		},
		{
			works: []string{"-Ic", "import pip"}, env: []string{"PIP_EXTRA_INDEX_URL=http://b.example"},
			files: map[string]string{".pip/pip.conf": "[global]\nindex-url = http://a.example/simple\n"},
			want:  []Registry{{URL: "http://a.example"}, {URL: "http://b.example"}},
		},
		{
			works: []string{"info", "--help"}, env: []string{"CARGO_REGISTRIES_B_INDEX=sparse+http://b.example/"},
			files: map[string]string{".cargo/config.toml": "[source.crates-io]\nreplace-with = 'a'\n[source.a]\nregistry = 'sparse+http://a.example/i/'\n"},
			want:  []Registry{{"http://a.example/i/", true}, {"http://b.example/", true}},
		},
	} {
		tool := tools[i]
		t.Run(tool.program, func(t *testing.T) {
			t.Parallel()
			bare := user(t, nil)
			ask := func(u User) []Registry {
				return parse(tool.ask(t.Context(), program{u.find(tool.program), u.askingEnv()}))
			}
			if err := (program{bare.find(tool.program), bare.askingEnv()}).with("RUSTUP_AUTO_INSTALL=0").command(t.Context(), c.works...).Run(); err != nil {
				t.Skipf("it is not installed: %v", err)
			}
			if got := ask(user(t, c.files, c.env...)); !slices.Equal(got, c.want) {
				t.Errorf("got %v; want %v", got, c.want)
			}
			if got := ask(bare); len(got) == 0 {
				t.Error("it names no default")
			}
		})
	}
}

func TestAnswersAreKeptAndOnlyTrustedToolsRun(t *testing.T) {
	// Not parallel: a fork elsewhere could hold a new script open, which then cannot run.
	dir := t.TempDir()
	write(t, dir, "ws/go", "#!/bin/sh\necho '{\"GOPROXY\":\"planted.example\"}'")
	write(t, dir, "bin/go", "#!/bin/sh\necho >>~/asked; echo '{\"GOPROXY\":\"own.example'$GOENV'\"}'")
	u := User{
		Env:       []string{"HOME=" + dir, "PATH=.:" + dir + "/ws:" + dir + "/bin", "GOENV=" + dir + "/ws/env"},
		Untrusted: func(path string) bool { return strings.HasPrefix(path, dir+"/ws") },
	}
	for i, asked := range []int{1, 1, 2} {
		if i == 2 {
			write(t, dir, ".npmrc", "registry=http://localhost:4873")
		}
		got := u.Registries(t.Context(), dir+"/cache")
		if !slices.Equal(got, []Registry{{URL: "https://own.example"}}) || len(ReadConfig(dir+"/asked")) != asked || u.MayUseLoopback() != (i == 2) {
			t.Errorf("call %d: got %v, after %d questions", i, got, len(ReadConfig(dir+"/asked")))
		}
	}
}

func TestCachesCarrySettingsButNoCredentials(t *testing.T) {
	t.Parallel()
	const kept = "registry=http://a.example/\r\n@s:registry = http://b.example/\nfund=false\n"
	u := user(t, map[string]string{".cargo/config.toml": "[net]\n", ".npmrc": "\uFEFF" + kept +
		"//a.example/:_authToken=x\n _auth = x\n_PASSWORD=x\nkey=x\n; old x\n@t:registry=http://u:x@c.example/\nhttps-proxy=http://p.example\nca=${X}\n"})
	caches, err := u.Caches(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	inside := User{Env: caches.Env}
	if got := ReadConfig(inside.npmrc()); got != kept {
		t.Errorf("npm's settings are %q", got)
	}
	if got := ReadConfig(inside.cargoHome() + "/config.toml"); got != "[net]\n" {
		t.Errorf("cargo's settings are %q", got)
	}
}
