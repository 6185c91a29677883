package sandbox

import (
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spool-runtime/spool/sandbox/internal/confine"
	"github.com/spool-runtime/spool/sandbox/internal/repository"
)

// homeCredentials are where programs keep keys, tokens and passwords in the home.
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

// privateDirs are those of which a box has its own.
var privateDirs = []string{"/tmp", "/var/tmp", "/run"}

// view returns what a command sees, but for the deny rules that have a glob.
func (e *enclosure) view(o ShellOptions, needs []string) confine.View {
	env := environment(e.user.Env)
	granted := o.granted(env.get("HOME"))
	v := confine.View{
		Writable: slices.Concat(granted, o.Policy.Unprotected(), []string{e.caches.Writable}),
		Readable: []string{e.caches.Readable},
	}
	v.Hidden, v.Frozen = o.Policy.Paths()
	// The user's skills, and their scripts, are among the frozen paths.
	needs = slices.Concat(needs, v.Frozen)
	// To grant one of these by its own name is to say that commands are to have it.
	v.Hidden = append(v.Hidden, slices.DeleteFunc(slices.Concat(credentials(env), e.user.Credentials()), func(path string) bool {
		return slices.Contains(granted, path)
	})...)
	// These choose the registries, and so what later commands can reach.
	v.Frozen = append(v.Frozen, e.user.Configuration()...)

	git := repository.Guard{
		Writable: func(path string) bool { return covers(v.Writable, path) },
		Hooks:    !o.Policy.Lifted(".git/hooks"), Config: !o.Policy.Lifted(".git/config"),
	}
	needed := git.Workspace(o.Workspace)
	v.Frozen = slices.Concat(v.Frozen, needed.Frozen, git.Others(granted, o.Workspace))
	v.Writable, v.Readable = append(v.Writable, needed.Writable...), append(v.Readable, needed.Readable...)

	v.Readable = append(v.Readable, covered(v, slices.Concat(needs, needed.Enclosing))...)
	return v
}

// covered returns those of the paths that only a private directory keeps from a command with the view.
func covered(v confine.View, paths []string) (found []string) {
	decided := sync.OnceValue(func() (trees []string) {
		for _, tree := range slices.Concat(v.Writable, v.Hidden) {
			trees = append(trees, realPath(tree))
		}
		return trees
	})
	for _, path := range paths {
		if path = filepath.Clean(path); !insideAny(privateDirs, path) || insideAny(v.Writable, path) {
			continue
		}
		if target := realPath(path); !slices.Contains(privateDirs, target) && !insideAny(decided(), target) {
			found = append(found, path)
		}
	}
	return found
}

func credentials(env environment) (paths []string) {
	for _, home := range slices.Compact([]string{filepath.Clean(env.get("HOME")), accountHome()}) {
		for _, name := range homeCredentials {
			paths = append(paths, filepath.Join(home, name))
		}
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

// granted returns the paths that the options let commands write.
func (o ShellOptions) granted(home string) (paths []string) {
	for _, path := range slices.Concat([]string{o.Workspace}, o.Settings.Writable) {
		if path == "~" || strings.HasPrefix(path, "~/") {
			if home == "" {
				continue
			}
			path = home + path[1:]
		}
		if path != "" {
			paths = append(paths, filepath.Clean(path))
		}
	}
	return paths
}

// writable returns the paths whose content a command may have chosen.
func (o ShellOptions) writable(home string) []string {
	if o.Cache == "" {
		return o.granted(home)
	}
	return append(o.granted(home), o.Cache)
}
