package repository

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// harmlessKey matches the settings that name no program, and no file from which git would take one.
var harmlessKey = regexp.MustCompile(`^(` + strings.Join(strings.Fields(`
	core\.(repositoryformatversion|filemode|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol|safecrlf|quotepath|abbrev)
	core\.(sparsecheckout|sparsecheckoutcone|longpaths|whitespace|compression) index\.(sparse|version)
	extensions\.(objectformat|refstorage|worktreeconfig|partialclone|relativeworktrees) lfs\.(repositoryformatversion|.+\.(access|locksverify))
	(user|author|committer)\.(name|email|useconfigonly) init\.defaultbranch (commit|tag)\.gpgsign gc\.(auto|autodetach) maintenance\.auto
	branch\.(autosetupmerge|autosetuprebase|sort) branch\..+\.(merge|rebase|description|vscode-merge-base|gh-merge-base)
	remote\..+\.(gh-resolved|fetch|push|tagopt|mirror|prune|promisor|partialclonefilter)
	submodule\.(.+\.)?(active|branch) pull\.(rebase|ff) push\.(default|autosetupremote|followtags) fetch\.prune merge\.(ff|conflictstyle)
	rebase\.(autostash|autosquash|updaterefs) rerere\.enabled diff\.(renames|algorithm) status\.showuntrackedfiles (advice|color|log)\..+
`), "|") + `)$`)

// addressKey matches the settings that name another repository.
var addressKey = regexp.MustCompile(`^(remote\..+\.(url|pushurl)|submodule\..+\.url|branch\..+\.(remote|pushremote)|remote\.pushdefault)$`)

// namedKey matches an argument of git config that is one of the keys for which the sandbox protects files.
var namedKey = regexp.MustCompile(`(?i)^core\.hookspath$`)

// ConfigChange is a command's change to a repository's configuration.
type ConfigChange struct {
	Path     string
	Old, New []byte
	// Argv is that of the process that makes it.
	Argv []string
	// Tree is where a submodule may have its files, and Unguarded reports whether a command could put hooks at a path.
	Tree      string
	Unguarded func(path string) bool
}

// Refused returns a key that the change must not set or remove, or "" if it is harmless.
func (c ConfigChange) Refused(ctx context.Context) (key string, err error) {
	// A hook manager that has set this goes on to write its hooks, and fails. If it is refused here, it stops quietly.
	if i := slices.IndexFunc(c.Argv, namedKey.MatchString); i >= 0 {
		return c.Argv[i], nil
	}
	old, err := parseConfig(ctx, c.Old)
	if err != nil {
		return "", err
	}
	changed, err := parseConfig(ctx, c.New)
	if err != nil {
		return "", err
	}
	// The order counts, since of two values the last wins.
	guarded := func(settings []setting) []setting {
		return slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return c.isHarmless(s, old) })
	}
	before, after := guarded(old), guarded(changed)
	for i := range max(len(before), len(after)) {
		switch {
		case i >= len(after) || i < len(before) && !slices.Contains(after, before[i]):
			return before[i].key, nil
		case i >= len(before) || before[i] != after[i]:
			return after[i].key, nil
		}
	}
	return "", nil
}

func (c ConfigChange) isHarmless(s setting, old []setting) bool {
	switch {
	case slices.ContainsFunc(old, s.isRenameOf):
		return true
	case addressKey.MatchString(s.key):
		// With two colons, git runs a helper. A repository on this machine runs its own hooks when it is pushed to.
		path := strings.TrimPrefix(s.value, "file://")
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.Tree, path)
		}
		return !strings.Contains(s.value, "::") && !strings.HasPrefix(s.value, "-") && !strings.HasPrefix(s.value, "~") && !c.Unguarded(path)
	case s.key == "core.bare":
		// In a bare repository, a relative core.hooksPath would lead into the git directory.
		return s.value == "false" || !slices.Contains(old, setting{key: s.key, value: "false"})
	case s.key == "core.worktree":
		return CanBePointedAt(c.Path) && strings.HasPrefix(filepath.Join(filepath.Dir(c.Path), s.value), c.Tree+"/") && !filepath.IsAbs(s.value)
	}
	return harmlessKey.MatchString(s.key)
}

// subsectionKey matches the settings of one branch or remote, and gives their section and name.
var subsectionKey = regexp.MustCompile(`^(branch|remote)\..+(\.[^.]+)$`)

// isRenameOf reports whether two settings are the same but for the name of their branch or remote.
func (s setting) isRenameOf(other setting) bool {
	return subsectionKey.MatchString(s.key) && s.value == other.value &&
		subsectionKey.ReplaceAllString(s.key, "$1.*$2") == subsectionKey.ReplaceAllString(other.key, "$1.*$2")
}

func parseConfig(ctx context.Context, content []byte) (settings []setting, err error) {
	if len(content) == 0 {
		return nil, nil
	}
	out, err := NewGit("/").Run(ctx, string(content), "config", "--file", "-", "--no-includes", "--list", "-z")
	if err != nil {
		return nil, fmt.Errorf("it is not a configuration: %w", err)
	}
	for _, record := range records(out) {
		settings = append(settings, parseSetting(record))
	}
	return settings, nil
}
