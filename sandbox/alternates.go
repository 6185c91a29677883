package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/sandbox/internal/repository"
	"github.com/spool-runtime/spool/sandbox/internal/toolchain"
)

// maxAlternates bounds the object directories that a repository borrows from.
const maxAlternates = 16

// alternates returns the object directories from which a project's repository borrowed before its first command, as after
// git clone --reference. A command can name any directory there, so later ones are not known to be the user's.
func (c *caches) alternates(top string) []string {
	record := filepath.Join(c.dir, "alternates")
	if exists(record) {
		return strings.FieldsFunc(toolchain.ReadConfig(record), func(r rune) bool { return r == '\n' })
	}
	var dirs []string
	if top != "" && !c.usedAbove(top) {
		dirs = alternatesOf(filepath.Join(repository.CommonDir(top), "objects"))
	}
	if err := os.WriteFile(record, []byte(strings.Join(dirs, "\n")), 0o600); err != nil {
		return nil
	}
	return dirs
}

// usedAbove reports whether commands have run in a project that holds a work tree, and so could have made it.
func (c *caches) usedAbove(top string) bool {
	for dir := filepath.Dir(top); dir != "/"; dir = filepath.Dir(dir) {
		above := project{workspace: dir, top: repository.Top(dir)}
		if caches := cachesDir(filepath.Dir(c.dir), above.name()); caches != c.dir && exists(caches) {
			return true
		}
	}
	return false
}

// alternatesOf also returns those from which the alternates borrow.
func alternatesOf(objects string) []string {
	dirs := []string{objects}
	for i := 0; i < len(dirs); i++ {
		for line := range strings.Lines(toolchain.ReadConfig(filepath.Join(dirs[i], "info/alternates"))) {
			dir := absoluteFrom(dirs[i], strings.TrimSpace(line))
			holdsObjects := filepath.Base(realPath(dir)) == "objects" && exists(filepath.Join(dir, "pack"))
			if holdsObjects && !slices.Contains(dirs, dir) && len(dirs) <= maxAlternates {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs[1:]
}
