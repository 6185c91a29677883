package guardfile

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Dirs returns the directories whose files a session in a workspace loads: the workspace, and then each one above it up to
// the root of its git repository. The search ends at the home directory, whose files are the user's and not a project's.
// A repository that somebody else owns does not count, since anybody can make one in a shared directory such as /tmp.
func Dirs(workspace string) []string {
	own, err := os.Stat(workspace)
	if err != nil {
		return []string{workspace}
	}
	var dirs []string
	for dir := workspace; dir != filepath.Dir(dir) && !IsHome(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		git, err := os.Lstat(filepath.Join(dir, ".git"))
		if err != nil {
			continue
		}
		if ownerOf(git) == ownerOf(own) || ownerOf(git) == os.Getuid() {
			return dirs
		}
		break
	}
	return []string{workspace}
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// IsHome reports whether a directory is the user's home.
func IsHome(dir string) bool {
	home, _ := os.UserHomeDir() // with none, no directory is
	homeInfo, homeErr := os.Stat(home)
	info, err := os.Stat(dir)
	return homeErr == nil && err == nil && os.SameFile(homeInfo, info)
}

// ClaudeDir returns the directory of the user's own Claude Code files, or "".
func ClaudeDir() string {
	if dir := os.Getenv("CLAUDE_CONFIG_DIR"); dir != "" {
		abs, _ := filepath.Abs(dir) // it fails only if there is no working directory
		return abs
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".claude")
}

// ManagedDir is the directory of the settings that an administrator has given Claude Code on this machine.
var ManagedDir = cmp.Or(map[string]string{"darwin": "/Library/Application Support/ClaudeCode"}[runtime.GOOS], "/etc/claude-code")

// ManagedFiles returns the paths that those settings can have.
func ManagedFiles() []string {
	more, _ := filepath.Glob(filepath.Join(ManagedDir, "managed-settings.d", "*.json")) // the pattern is valid
	return append([]string{filepath.Join(ManagedDir, "managed-settings.json")}, more...)
}
