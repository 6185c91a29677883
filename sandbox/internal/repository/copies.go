package repository

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var remoteURL = regexp.MustCompile(`(?m)^\s*url\s*=\s*"?(.*?)"?\s*$`)

// IsCopy reports whether dir is the top of a linked work tree or a clone of the repository whose shared git directory is common.
func IsCopy(dir, common string) bool {
	if !exists(filepath.Join(dir, ".git")) {
		return false
	}
	other := CommonDir(dir)
	if other == common {
		return true
	}
	sources := append(remotesOf(common), strings.TrimSuffix(common, "/.git"))
	return slices.ContainsFunc(remotesOf(other), func(remote string) bool { return slices.Contains(sources, remote) })
}

// remotesOf gives the addresses in one spelling.
func remotesOf(common string) (remotes []string) {
	for _, match := range remoteURL.FindAllStringSubmatch(read(filepath.Join(common, "config")), -1) {
		address := filepath.Clean(strings.TrimPrefix(match[1], "file://"))
		remotes = append(remotes, filepath.Clean(strings.TrimSuffix(address, ".git")))
	}
	return remotes
}

// Original returns, for a path in a copy of a workspace's repository, the same path in the workspace's own work tree. For any other it is "".
func Original(workspace, path string) string {
	for dir := filepath.Dir(path); !strings.HasPrefix(workspace+"/", dir+"/") && dir != "/"; dir = filepath.Dir(dir) {
		if !exists(filepath.Join(dir, ".git")) {
			continue
		}
		if top := Top(workspace); top != "" && IsCopy(dir, CommonDir(top)) {
			return top + path[len(dir):]
		}
	}
	return ""
}
