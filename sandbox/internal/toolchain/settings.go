package toolchain

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/guard"
)

var (
	// installationDirs are where a version manager keeps its installations, each with settings of its own.
	installationDirs = strings.Fields(`versions/* versions/node/* versions/*/envs/* envs/* venvs/* installs/*/* node-versions/*/installation tools/image/node/* global/*`)
	// settingsNames are the files in a toolchain or an installation where a user can put a registry's token, or variables.
	settingsNames = strings.Fields(`
		.npmrc etc/npmrc lib/node_modules/npm/npmrc hooks.json pip.conf uv-receipt.toml pipx_metadata.json
		preactivate postactivate bin/activate bin/preactivate bin/postactivate
		.condarc condarc conda-meta/state etc/conda/activate.d/* pkgs/urls pkgs/urls.txt
		vars user/db environments/* config config.toml config.yaml .prototools
	`)
	// secretNames are the parts of a toolchain that hold only credentials, or the data of servers.
	secretNames = strings.Fields(`credentials auth.toml corefx/cryptography var`)
)

// Private returns the files among what [User.Installed] found that can hold credentials beside settings, and those that hold nothing else.
func (u User) Private(installed []string) (settings, secret []string) {
	for _, root := range installed {
		if !u.trusts(root) {
			continue
		}
		if strings.HasSuffix(root, "/"+miseConfig) {
			settings = append(settings, root)
		}
		dirs := append(matches(root, installationDirs), root)
		if slices.Contains([]string{"envs", "tools", "virtualenvs", ".virtualenvs"}, filepath.Base(root)) {
			dirs = append(dirs, matches(root, []string{"*"})...)
		}
		for _, dir := range dirs {
			settings = append(settings, matches(dir, settingsNames)...)
		}
		secret = append(secret, matches(root, secretNames)...)
	}
	return settings, secret
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// matches returns the paths in a directory that exist and match one of the patterns.
func matches(dir string, patterns []string) (paths []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob(filepath.Join(escapeGlob.Replace(dir), pattern)) // the patterns are valid
		paths = append(paths, found...)
	}
	return paths
}

var (
	tableHeader = regexp.MustCompile(`^\s*\[\[?\s*([\w-]+)[^=]*\]\s*(#.*)?\s*$`)
	placeholder = regexp.MustCompile(`\[REDACTED:[^\]]*\]`)
)

// WithoutSecrets returns the text of a file of settings with its credentials left empty, and without
// the table in which mise and proto keep the user's variables.
func WithoutSecrets(text string) string {
	var kept strings.Builder
	table := ""
	for line := range strings.Lines(text) {
		if header := tableHeader.FindStringSubmatch(line); header != nil {
			table = header[1]
		}
		if table != "env" {
			kept.WriteString(line)
		}
	}
	redactor := guard.NewRedactor(nil).WithCredentials(guard.FindCredentials(kept.String()))
	return placeholder.ReplaceAllString(redactor.Text(kept.String()), "")
}
