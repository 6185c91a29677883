package sandbox

import (
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
