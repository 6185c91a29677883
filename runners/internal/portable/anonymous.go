package portable

import (
	"context"
	"os/exec"
	"slices"
	"strings"
)

// connectionKeys are the settings of git that say how to reach a host, and not who asks.
var connectionKeys = []string{"http.proxy", "http.proxysslcainfo", "http.sslcainfo", "http.sslcapath", "http.sslbackend", "http.sslverify", "http.version"}

// connectionVariables are the variables of git that do the same.
var connectionVariables = []string{"GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_SSL_NO_VERIFY", "GIT_PROXY_SSL_CAINFO", "GIT_EXEC_PATH"}

// anonymous returns an environment, and settings, in which git has none of the user's logins for an address: no SSH,
// credential helper, .netrc, header, cookie or client certificate. home is a directory that holds no settings.
func anonymous(ctx context.Context, env []string, address, home string) ([]string, []setting) {
	query := exec.CommandContext(ctx, "git", "config", "--null", "--get-urlmatch", "http", address)
	query.Dir, query.Env = home, env
	listed, _ := query.Output() // it fails if there are none
	settings := []setting{{"http.emptyAuth", "false"}}
	for entry := range strings.SplitSeq(string(listed), "\x00") {
		if key, value, found := strings.Cut(entry, "\n"); found && slices.Contains(connectionKeys, key) {
			settings = append(settings, setting{key, value})
		}
	}
	env = slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		ofGit := strings.HasPrefix(name, "GIT_") && !slices.Contains(connectionVariables, name)
		return ofGit || slices.Contains([]string{"SSH_ASKPASS", "NETRC", "XDG_CONFIG_HOME"}, name)
	})
	return append(env, "HOME="+home, "GIT_CONFIG_NOSYSTEM=1"), settings
}
