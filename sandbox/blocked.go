package sandbox

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/sandbox/internal/confine"
)

const (
	noteHidden = "The sandbox hides %s, like all of the home but the workspace and the toolchains. " +
		"The user can add it to sandbox.readable in their config.yaml."
	noteReadOnly = "%s is read-only in the sandbox. The user can add it, or its directory, to sandbox.writable in their config.yaml."
	noteSettings = "The global settings of git and npm cannot be changed in the sandbox, which has only copies of them. " +
		"Set it for the project instead (leave out --global, or give npm --location project), or for one command with git -c."

	// maxScannedLine is how much of a line of output is searched for a complaint.
	maxScannedLine = 4 << 10
	// maxScannedComplaints bounds the lines whose paths are looked up, for one command.
	maxScannedComplaints = 200
)

var (
	missingComplaints = [][]byte{[]byte("o such file"), []byte("ot found"), []byte("ermission denied"), []byte("ENOENT"), []byte("annot find"), []byte("oes not exist"),
		[]byte("nable to normalize")}
	readOnlyComplaint = []byte("ead-only file system")
	// mentionedPath matches a word that can lead out of the workspace.
	mentionedPath = regexp.MustCompile(`(?:^|[\s'"‘=(:<>])((?:~|\$HOME|\$\{HOME\}|\.\.)(?:"?/[^\s'"’:;,|&)<>*]*)?|/[^\s'"’:;,|&)<>*]+)`)
)

// blockedAccess finds the paths that the sandbox kept from a command, in its script and its complaints. To the command they only look absent.
type blockedAccess struct {
	view   confine.View
	policy *guard.Policy
	home   string
	// settings is the directory with the copies of the user's settings.
	settings   string
	notes      *noteList
	line       []byte
	complaints int
}

// Write takes the command's output.
func (b *blockedAccess) Write(p []byte) (int, error) {
	for chunk := range bytes.Lines(p) {
		b.line = append(b.line, chunk[:min(len(chunk), maxScannedLine-len(b.line))]...)
		if chunk[len(chunk)-1] == '\n' {
			b.scanLine()
			b.line = b.line[:0]
		}
	}
	return len(p), nil
}

func (b *blockedAccess) scanLine() {
	switch {
	case b.complaints == maxScannedComplaints:
	case bytes.Contains(b.line, readOnlyComplaint):
		b.complaints++
		for _, path := range b.paths(string(b.line)) {
			if insideDir(b.settings, path) {
				b.notes.addf(noteSettings)
				return
			}
			if _, err := os.Stat(path); !insideAny(b.view.Writable, path) && (err != nil || !bytes.HasPrefix(b.line, []byte(path+":"))) {
				b.notes.addf(noteReadOnly, path)
				return
			}
		}
	case slices.ContainsFunc(missingComplaints, func(complaint []byte) bool { return bytes.Contains(b.line, complaint) }):
		b.complaints++
		b.scan(string(b.line))
	}
}

// scan notes the paths in a text that exist, and that commands cannot see.
func (b *blockedAccess) scan(text string) {
	for _, path := range b.paths(text) {
		if !insideAny(b.view.Homes, realPath(path)) || covers(slices.Concat(b.view.Writable, slices.DeleteFunc(slices.Clone(b.view.Readable), b.isHome)), path) {
			continue
		}
		if _, err := os.Lstat(path); err == nil && b.policy.Readable(path) == nil && b.view.Substitutes[path] == "" {
			b.notes.addf(noteHidden, path)
		}
	}
}

func (b *blockedAccess) isHome(path string) bool { return holdsAny(path, b.view.Homes) }

func (b *blockedAccess) paths(text string) (paths []string) {
	expand := strings.NewReplacer("${HOME}", b.home, "$HOME", b.home, `"`, "")
	for _, match := range mentionedPath.FindAllStringSubmatch(text, 64) {
		for _, path := range expandHome([]string{expand.Replace(match[1])}, b.home) {
			paths = append(paths, absoluteFrom(b.view.Workspace, path))
		}
	}
	return paths
}
