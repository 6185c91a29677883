package sandbox

import (
	"fmt"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/sandbox/internal/repository"
	"github.com/spool-runtime/spool/sandbox/internal/toolchain"
)

// homeCredentials are where programs keep keys, tokens and passwords in the home. They stay hidden when a directory that holds them is not.
var homeCredentials = append(strings.Fields(`
	.ssh .gnupg .password-store .pki .netrc .git-credentials .git-credential-cache .cache/git/credential .pgpass .my.cnf
	.aws .azure .kube .docker .oci .vault-token .terraform.d/credentials.tfrc.json .nkeys
	.npmrc .pypirc .gem/credentials .cache/huggingface/token .claude/.credentials.json .claude.json .codex/auth.json
	.bash_history .zsh_history .mozilla Library/Keychains Library/Cookies
	.config/gcloud .config/gh .config/hub .config/glab-cli .config/git/credentials .config/nats .config/op .config/rclone
	.config/sops .config/containers/auth.json .config/google-chrome .config/chromium
	.local/share/keyrings .local/share/nats .local/share/spool .local/share/opencode/auth.json
`), "Library/Application Support/Google/Chrome", "Library/Application Support/Firefox")

// toolchains is what commands need of the homes in order to run the user's tools.
type toolchains struct {
	installed []string
	// settings are the files in those that can hold credentials, and secret the ones that hold nothing else.
	settings, secret []string
	// read has the settings as they were last seen, since searching them for credentials is slow.
	read map[string]settingsFile
}

type settingsFile struct {
	stamp string
	// clean is the text without its credentials, if it has any.
	clean          string
	hasCredentials bool
}

func findToolchains(user toolchain.User, paths []string) (t toolchains) {
	for _, home := range homesOf(user.Env) {
		t.installed = append(t.installed, user.Installed(home, paths)...)
	}
	t.settings, t.secret = user.Private(t.installed)
	t.read = map[string]settingsFile{}
	return t
}

// substitutes returns copies, without their credentials, of those settings that have any.
func (t toolchains) substitutes(c toolchain.Caches, policy *guard.Policy) (map[string]string, error) {
	copies := map[string]string{}
	for _, path := range t.settings {
		if settings := t.settingsAt(path); settings.hasCredentials && policy.Readable(realPath(path)) == nil {
			file, err := c.Setting(settings.clean)
			if err != nil {
				return nil, fmt.Errorf("a copy of %s cannot be written: %w; check Spool's data directory", path, err)
			}
			copies[path] = realPath(file)
		}
	}
	return copies, nil
}

func (t toolchains) settingsAt(path string) settingsFile {
	if stamp := repository.Stamp(path); stamp != t.read[path].stamp {
		text := toolchain.ReadConfig(path)
		clean := toolchain.WithoutSecrets(text)
		t.read[path] = settingsFile{stamp: stamp, clean: clean, hasCredentials: clean != text}
	}
	return t.read[path]
}

// accountHome is the home that the system has for the user, whatever HOME says.
var accountHome = sync.OnceValue(func() string {
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return ""
})

// sharedDirs are given to some accounts as their home, and are nobody's own.
var sharedDirs = []string{"/", "/bin", "/dev", "/run", "/sbin", "/tmp", "/usr", "/usr/bin", "/usr/sbin", "/var", "/var/tmp"}

// homesOf returns the user's homes, free of links.
func homesOf(env environment) (homes []string) {
	for _, home := range []string{env.get("HOME"), accountHome()} {
		if resolved := realPath(home); filepath.IsAbs(home) && !slices.Contains(sharedDirs, resolved) && !slices.Contains(homes, resolved) {
			homes = append(homes, resolved)
		}
	}
	return homes
}

func credentials(env environment) (paths []string) {
	for _, home := range slices.Compact([]string{filepath.Clean(env.get("HOME")), accountHome()}) {
		paths = append(paths, credentialsIn(home)...)
	}
	for prefix, dir := range map[string]string{".config/": env.get("XDG_CONFIG_HOME"), ".local/share/": env.get("XDG_DATA_HOME")} {
		for _, name := range homeCredentials {
			if rest, ok := strings.CutPrefix(name, prefix); ok {
				paths = append(paths, filepath.Join(dir, rest))
			}
		}
	}
	for _, name := range []string{"NETRC", "GNUPGHOME", "DOCKER_CONFIG", "KUBECONFIG", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"} {
		paths = append(paths, filepath.SplitList(env.get(name))...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) || insideDir("/dev", path) })
}

func credentialsIn(home string) (paths []string) {
	for _, name := range homeCredentials {
		paths = append(paths, filepath.Join(home, name))
	}
	return paths
}
