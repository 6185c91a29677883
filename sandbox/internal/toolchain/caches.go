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
	u.linkCargoConfig(files)
	return Caches{Writable: files, Readable: settings, Env: []string{
		"XDG_CACHE_HOME=" + files,
		"GOCACHE=" + files + "/go-build",
		// GOPATH also has the checksum database's state, and what `go install` makes.
		"GOPATH=" + files + "/go", "GOMODCACHE=" + files + "/go/pkg/mod",
		"npm_config_cache=" + files + "/npm", "npm_config_userconfig=" + npmrc, "npm_config_update_notifier=false",
		"PIP_CACHE_DIR=" + files + "/pip",
		"CARGO_HOME=" + files + "/cargo",
	}}, nil
}

// Setting puts a file among the settings, under a name that only this content has, and returns its path.
func (c Caches) Setting(content string) (string, error) {
	file := filepath.Join(c.Readable, fmt.Sprintf("%.16x", sha256.Sum256([]byte(content))))
	if exists(file) {
		return file, nil
	}
	return file, replace(file, []byte(content))
}

// linkCargoConfig carries the user's settings over, as cargo keeps them with its
// cache. It fails only on what a command put there, which harms only commands.
func (u User) linkCargoConfig(files string) {
	root, err := os.OpenRoot(files)
	if err != nil {
		return
	}
	defer root.Close()
	for _, name := range []string{"config", "config.toml"} {
		own := filepath.Join(u.cargoHome(), name)
		if _, err := os.Stat(own); err == nil && filepath.IsAbs(own) {
			_ = root.Mkdir("cargo", 0o700)
			_ = root.Symlink(own, "cargo/"+name)
		}
	}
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
