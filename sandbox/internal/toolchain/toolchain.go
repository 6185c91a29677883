// Package toolchain knows the user's package tools: Go, npm, Yarn, pip and cargo. It
// asks them which registries they are set to use, and points them at caches of
// Spool's. It names no registry itself: even a default comes from the tool.
package toolchain

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/spool-runtime/spool/events/text"
)

// maxConfig is how much of a configuration file is read.
const maxConfig = 1 << 20

// User is the user's setup.
type User struct {
	// Env is the runner's environment.
	Env []string
	// Untrusted reports whether a confined command can write at a path. No such
	// program is run, and no variable may lead a tool there. It may be nil.
	Untrusted func(path string) bool
}

func (u User) get(name string) string {
	for _, pair := range u.Env {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// inHome returns a path in the home, which is not absolute if there is none.
func (u User) inHome(name string) string { return filepath.Join(u.get("HOME"), name) }

func (u User) npmrc() string {
	return cmp.Or(u.get("NPM_CONFIG_USERCONFIG"), u.get("npm_config_userconfig"), u.inHome(".npmrc"))
}

func (u User) cargoHome() string { return cmp.Or(u.get("CARGO_HOME"), u.inHome(".cargo")) }

// Credentials returns the tools' files that hold tokens.
func (u User) Credentials() []string {
	return absolute(u.npmrc(), filepath.Join(u.cargoHome(), "credentials"), filepath.Join(u.cargoHome(), "credentials.toml"))
}

// Configuration returns the files in which the user chooses registries. They need not exist.
func (u User) Configuration() []string {
	files := []string{
		u.npmrc(), u.get("GOENV"), u.get("PIP_CONFIG_FILE"), u.inHome(".pip/pip.conf"), "/etc/pip.conf",
		filepath.Join(u.cargoHome(), "config"), filepath.Join(u.cargoHome(), "config.toml"),
	}
	for _, dir := range []string{cmp.Or(u.get("XDG_CONFIG_HOME"), u.inHome(".config")), u.inHome("Library/Application Support")} {
		files = append(files, filepath.Join(dir, "go/env"), filepath.Join(dir, "pip/pip.conf"), filepath.Join(dir, "uv/uv.toml"))
	}
	return absolute(files...)
}

func absolute(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// steering matches the variables that say where a tool is, or which registries it uses.
var steering = regexp.MustCompile(`^(HOME|XDG_CONFIG_(HOME|DIRS)|GO(PROXY|SUMDB|ENV|ROOT)|` +
	`(?i:npm_config_(.*registry|userconfig|globalconfig|prefix))|PIP_(.*INDEX.*|FIND_LINKS|CONFIG_FILE)|VIRTUAL_ENV|` +
	`CARGO_(HOME|REGISTRIES_.*_INDEX)|RUSTUP_(HOME|TOOLCHAIN)|PYENV_(ROOT|VERSION)|NVM_DIR|VOLTA_HOME|ASDF_.*DIR|MISE_.*DIR)=`)

// askingEnv is the environment in which the tools are asked.
func (u User) askingEnv() []string {
	env := []string{"PATH=" + strings.Join(u.path(), string(filepath.ListSeparator))}
	for _, pair := range u.Env {
		// The home may be the workspace. Its Configuration is then the caller's to protect.
		name, value, _ := strings.Cut(pair, "=")
		if steering.MatchString(pair) && (name == "HOME" || !filepath.IsAbs(value) || u.trusts(value)) {
			env = append(env, pair)
		}
	}
	return env
}

func (u User) path() []string {
	return slices.DeleteFunc(absolute(filepath.SplitList(u.get("PATH"))...), func(dir string) bool { return !u.trusts(dir) })
}

func (u User) trusts(path string) bool { return u.Untrusted == nil || !u.Untrusted(path) }

// settings is all the text that can choose a registry, but for the tools' own defaults.
func (u User) settings() string {
	all := u.askingEnv()
	for _, file := range u.Configuration() {
		all = append(all, ReadConfig(file))
	}
	return strings.Join(all, "\n")
}

var loopbackURL = regexp.MustCompile(`(?i)[/@]([a-z0-9.-]*localhost|127\.[0-9]|\[::1\])`)

// MayUseLoopback reports, without running a tool, whether a registry could be on this machine's loopback.
func (u User) MayUseLoopback() bool { return loopbackURL.MatchString(u.settings()) }

// ReadConfig returns "" for a file that cannot be read.
func ReadConfig(name string) string {
	f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	content, _ := io.ReadAll(io.LimitReader(f, maxConfig))
	return string(text.Decode(content))
}
