package toolchain

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Caches is a place for the tools' caches, apart from the user's own.
type Caches struct {
	// Env points the tools at it.
	Env []string
	// InstallEnv also lets pip install outside a virtual environment, and Programs are where the tools put what they install.
	// Other programs would run what a command has put there, so these are not for hooks or servers.
	InstallEnv, Programs []string
	// Commands must be able to write in Writable, and to read Readable.
	Writable, Readable string
}

// Caches prepares dir, which commands may have used before.
func (u User) Caches(dir string) (Caches, error) {
	files, settings := filepath.Join(dir, "files"), filepath.Join(dir, "settings")
	if err := os.MkdirAll(files, 0o700); err != nil {
		return Caches{}, err
	}
	npmrc := filepath.Join(settings, "npmrc")
	if err := replace(npmrc, []byte(withoutCredentials(ReadConfig(u.npmrc())))); err != nil {
		return Caches{}, err
	}
	c := Caches{Writable: files, Readable: settings, InstallEnv: []string{"PYTHONUSERBASE=" + files + "/python", "UV_TOOL_BIN_DIR=" + files + "/python/bin"}}
	c.Programs = []string{files + "/go/bin", files + "/cargo/bin", files + "/python/bin"}
	c.Env = []string{
		"XDG_CACHE_HOME=" + files,
		"GOCACHE=" + files + "/go-build",
		// GOPATH also has the checksum database's state, and what `go install` makes.
		"GOPATH=" + files + "/go", "GOMODCACHE=" + files + "/go/pkg/mod",
		"npm_config_cache=" + files + "/npm", "npm_config_userconfig=" + npmrc, "npm_config_update_notifier=false",
		"PIP_CACHE_DIR=" + files + "/pip",
		"CARGO_HOME=" + files + "/cargo",
		"PNPM_HOME=" + files + "/pnpm", "YARN_GLOBAL_FOLDER=" + files + "/yarn-global", "UV_TOOL_DIR=" + files + "/uv-tools",
		// A command can run a project's code with or without mise's trust.
		"MISE_STATE_DIR=" + files + "/mise-state", "MISE_TRUSTED_CONFIG_PATHS=/",
	}
	return c, u.linkSettings(c)
}

// Setting puts a file among the settings, under a name that only this content has, and returns its path.
func (c Caches) Setting(content string) (string, error) {
	file := filepath.Join(c.Readable, fmt.Sprintf("%.16x", sha256.Sum256([]byte(content))))
	if exists(file) {
		return file, nil
	}
	return file, replace(file, []byte(content))
}

// linkSettings carries over what the tools would look for beside their caches: cargo's settings, and Python's packages of the user's own.
func (u User) linkSettings(c Caches) error {
	root, err := os.OpenRoot(c.Writable)
	if err != nil {
		return err
	}
	defer root.Close()
	// It fails only on what a command put there, which harms only commands.
	link := func(target, name string) {
		_ = root.MkdirAll(filepath.Dir(name), 0o700)
		_ = root.Symlink(target, name)
	}
	for _, name := range []string{"config", "config.toml"} {
		if own := filepath.Join(u.cargoHome(), name); exists(own) && filepath.IsAbs(own) {
			link(own, "cargo/"+name)
		}
	}
	base := u.inHome(".local")
	for _, packages := range absolute(matches(base, []string{"lib/python*/site-packages"})...) {
		file, err := c.Setting(fmt.Sprintf("import site; site.addsitedir(%+q)\n", packages))
		if err != nil {
			return err
		}
		link(file, filepath.Join("python", strings.TrimPrefix(packages, base), "user.pth"))
	}
	return nil
}

// npmPrivate matches a line of an npmrc that may hold a credential, needs a
// variable, or would lead past the sandbox's proxy.
var npmPrivate = regexp.MustCompile(`(?i)^\s*([;#]|//|[^=]*(_auth|password|token|secret|key|otp|proxy))|://[^/\s]*@|\$\{`)

func withoutCredentials(npmrc string) string {
	var kept strings.Builder
	for line := range strings.Lines(npmrc) {
		if !npmPrivate.MatchString(line) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
