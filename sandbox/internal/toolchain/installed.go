package toolchain

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// homeToolchains are where compilers, runtimes and their version managers are installed in a home, with the files
// that choose a version. [User.Private] knows where they can hold credentials.
var homeToolchains = strings.Fields(`
	.cargo/bin .cargo/env .rustup go/bin sdk/go* .goenv .gvm .g
	.nvm .nvmrc .node-version .nodenv .volta .fnm .n n/bin n/lib n/include n/n .bun/bin .bun/install/global .deno/bin .yarn/bin .yarn/releases .local/share/fnm .local/share/pnpm .local/state/fnm_multishells
	.pyenv .python-version .local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv/python .local/share/uv/tools .local/share/pypoetry .local/share/virtualenvs
	.virtualenvs .rye .pixi .conda/envs miniconda3 miniforge3 anaconda3 micromamba
	.rbenv .ruby-version .rvm .rubies .gem/ruby .local/share/gem .sdkman .jenv .jdks .m2/repository .m2/wrapper .gradle/jdks .gradle/wrapper .dotnet
	.asdf .asdfrc .tool-versions .local/share/mise .proto .nix-profile .linuxbrew .ghcup .opam
`)

// miseConfig names the versions that mise takes by default, in the user's directory of settings.
const miseConfig = "mise/config.toml"

// Installed returns what commands need of a home in order to run the user's tools. paths are those that the environment names.
func (u User) Installed(home string, paths []string) (needed []string) {
	needed = append(matches(home, homeToolchains), filepath.Join(cmp.Or(u.get("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), miseConfig))
	for _, name := range homeToolchains {
		if rest, ok := strings.CutPrefix(name, ".local/share/"); ok && u.get("XDG_DATA_HOME") != "" {
			needed = append(needed, filepath.Join(u.get("XDG_DATA_HOME"), rest))
		}
	}
	known := slices.Clone(needed)
	needed = append(needed, slices.DeleteFunc(u.Configuration(), func(path string) bool { return path == u.npmrc() })...)
	for _, path := range paths {
		if within(home, path) && filepath.Clean(path) != home && !slices.ContainsFunc(known, func(dir string) bool { return within(dir, path) }) {
			needed = append(needed, Installation(home, path)...)
		}
	}
	// A program in the PATH is often a link to where it is installed.
	for _, dir := range slices.DeleteFunc(u.path(), func(dir string) bool { return !within(home, dir) && dir != "/usr/local/bin" }) {
		entries, _ := os.ReadDir(dir) // the PATH may name what does not exist
		for _, entry := range entries {
			if entry.Type() != os.ModeSymlink {
				continue
			}
			target, err := filepath.EvalSymlinks(filepath.Join(dir, entry.Name()))
			if err == nil && within(home, target) && !slices.ContainsFunc(needed, func(dir string) bool { return within(dir, target) }) {
				needed = append(needed, Installation(home, target)...)
			}
		}
	}
	needed = slices.DeleteFunc(needed, func(path string) bool { return !exists(path) })
	slices.Sort(needed)
	return slices.Compact(needed)
}

// Installation returns a program, or a directory of programs, with what was installed beside it. Of the directory above
// it takes only the parts that hold code, as the rest may be a project or an account's settings.
func Installation(home, path string) []string {
	if before, _, found := strings.Cut(path+"/", "/node_modules/"); found {
		return []string{before + "/node_modules"}
	}
	bin := path
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		bin = filepath.Dir(path)
	}
	prefix := filepath.Dir(bin)
	if filepath.Base(bin) != "bin" && filepath.Base(bin) != "sbin" || !within(home, prefix) {
		return []string{path}
	}
	has := func(name string) bool { return exists(filepath.Join(prefix, name)) }
	// Go, a virtual environment, conda and a JDK.
	if prefix != home && (has("go.env") || has("pyvenv.cfg") || has("conda-meta") || has("release") && has("conf")) {
		return []string{prefix}
	}
	paths := []string{bin}
	for _, name := range []string{"lib", "lib64", "libexec", "include", "share"} {
		if has(name) && (name != "share" || prefix != filepath.Join(home, ".local")) {
			paths = append(paths, filepath.Join(prefix, name))
		}
	}
	return paths
}

// Package returns the directory, below the home, of the package that a script belongs to, or the script if it has none.
func Package(home, script string) string {
	for dir := filepath.Dir(script); dir != home && within(home, dir); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, "package.json")) || exists(filepath.Join(dir, "pyproject.toml")) || exists(filepath.Join(dir, "requirements.txt")) {
			return dir
		}
	}
	return script
}

func within(dir, path string) bool { return strings.HasPrefix(path+"/", dir+"/") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
