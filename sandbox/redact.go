package sandbox

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/guard/guardfile"
	"github.com/spool-runtime/spool/guard/unreviewed"
	"github.com/spool-runtime/spool/sandbox/internal/process"
	"github.com/spool-runtime/spool/sandbox/internal/toolchain"
)

type redactorKey struct{}

// WithRedactor returns a context under which tools replace secrets before they cut or number a text.
func WithRedactor(ctx context.Context, r *guard.Redactor) context.Context {
	return context.WithValue(ctx, redactorKey{}, r)
}

// RedactorOf returns the redactor of ctx, or nil, which redacts nothing.
func RedactorOf(ctx context.Context) *guard.Redactor {
	r, _ := ctx.Value(redactorKey{}).(*guard.Redactor)
	return r
}

// settingsFiles are the files of a project that are part of its setup, and can hold credentials among much that is not secret.
var settingsFiles = []string{".mcp.json", ".spool/config.yaml", ".claude/settings.json", ".claude/settings.local.json"}

// Credentials returns those in the files that set up a workspace's agents, its repository and the user's package tools.
// Commands, or git for them, can read those files.
func Credentials(workspace string, environ []string) (found []guard.Credential) {
	files := toolchain.User{Env: environ}.Configuration()
	for _, dir := range guardfile.Dirs(workspace) {
		for _, name := range settingsFiles {
			files = append(files, filepath.Join(dir, name))
		}
		if gitDir := unreviewed.CommonDir(dir); gitDir != "" {
			files = append(files, filepath.Join(gitDir, "config"))
		}
	}
	for _, file := range files {
		found = append(found, guard.FindCredentials(toolchain.ReadConfig(file))...)
	}
	return found
}

// unreadContent is what git can show of the files that only it may read: their credentials or, of a file that a rule denies, all lines.
type unreadContent struct {
	// basis is the paths that it is for.
	basis       []string
	credentials []guard.Credential
	lines       hiddenLines
}

// update reads the history once, and the files each time.
func (u *unreadContent) update(ctx context.Context, p *project) {
	paths := p.relative(slices.DeleteFunc(slices.Clone(p.protected), func(path string) bool {
		return !slices.Contains(p.unread, path) && !slices.Contains(p.untracked, path) && !isSettingsFile(path)
	}))
	for _, dir := range p.relative(p.protected) {
		if filepath.Base(dir) == ".claude" {
			paths = append(paths, dir+"/settings.json", dir+"/settings.local.json")
		}
	}
	if !slices.Equal(paths, u.basis) && len(paths) > 0 {
		u.basis = paths
		for path, versions := range p.review().Versions(ctx, paths) {
			for _, content := range versions {
				u.add(path, content)
			}
		}
	}
	for _, path := range p.tracked.files {
		u.add(strings.TrimPrefix(path, p.top+"/"), toolchain.ReadConfig(path))
	}
}

func isSettingsFile(path string) bool {
	return slices.ContainsFunc(settingsFiles, func(name string) bool { return strings.HasSuffix("/"+path, "/"+name) })
}

func (u *unreadContent) add(path, content string) {
	for _, c := range guard.FindCredentials(content) {
		if !slices.Contains(u.credentials, c) && len(u.credentials) < maxUnreadCredentials {
			u.credentials = append(u.credentials, c)
		}
	}
	if !isSettingsFile(path) {
		u.lines = u.lines.with(content)
	}
}

const (
	maxUnreadCredentials = 200
	// minHiddenLine is the length of the shortest line that is replaced, and maxHiddenLine how much of a line of output is held.
	minHiddenLine = 6
	maxHiddenLine = 1 << 20
	hiddenLine    = "[REDACTED:A_FILE_THAT_CANNOT_BE_READ]"
)

// hiddenLines has the lines of files that must not be shown, without the space around them, by their last bytes. It never changes.
type hiddenLines map[string][]string

func (h hiddenLines) with(content string) hiddenLines {
	next, copied := h, false
	for line := range strings.Lines(strings.TrimPrefix(content, "\uFEFF")) {
		line = strings.TrimSpace(line)
		if len(line) < minHiddenLine || slices.Contains(next[line[len(line)-minHiddenLine:]], line) {
			continue
		}
		if !copied {
			next, copied = hiddenLines{}, true
			for end, lines := range h {
				next[end] = slices.Clip(lines)
			}
		}
		end := line[len(line)-minHiddenLine:]
		next[end] = append(next[end], line)
	}
	return next
}

// lineFilter replaces the hidden lines in git's output, where they come after a sign, a path or a commit.
type lineFilter struct {
	lines hiddenLines
	to    io.Writer
	line  []byte
}

func (f *lineFilter) Write(p []byte) (int, error) {
	for chunk := range bytes.Lines(p) {
		f.line = append(f.line, chunk...)
		if chunk[len(chunk)-1] == '\n' || len(f.line) > maxHiddenLine {
			f.writeLine()
		}
	}
	return len(p), nil
}

func (f *lineFilter) writeLine() {
	line := string(f.line)
	text := strings.TrimRight(line, " \t\r\n")
	longest := 0
	for _, hidden := range f.lines[text[max(len(text)-minHiddenLine, 0):]] {
		if strings.HasSuffix(text, hidden) {
			longest = max(longest, len(hidden))
		}
	}
	if longest > 0 {
		line = text[:len(text)-longest] + hiddenLine + line[len(text):]
	}
	_, _ = io.WriteString(f.to, line) // a command's writers do not fail
	f.line = f.line[:0]
}

// Flush writes a last line that has no end.
func (f *lineFilter) Flush() {
	f.writeLine()
	process.Flush(f.to)
}

// outputFilters say what is kept out of a command's output, before anybody cuts it.
type outputFilters struct {
	redactor *guard.Redactor
	lines    hiddenLines
	// blocked, if set, also sees the output.
	blocked *blockedAccess
}

func (o outputFilters) wrap(w io.Writer) io.Writer {
	if w == nil {
		return nil
	}
	if o.blocked != nil {
		w = io.MultiWriter(w, o.blocked)
	}
	if o.redactor != nil {
		w = o.redactor.Writer(w)
	}
	if len(o.lines) > 0 {
		w = &lineFilter{lines: o.lines, to: w}
	}
	return w
}
