package sandbox

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/guard/guardfile"
	"github.com/spool-runtime/spool/sandbox/internal/repository"
)

const (
	// maxProtectedEntries bounds the search for links in one protected directory.
	maxProtectedEntries = 10_000
	// maxLinkedEntries bounds the search of a workspace for hard links.
	maxLinkedEntries = 200_000
)

// Locate completes a place from the disk. It resolves the links in its paths, adds what the repository has above the
// workspace and what git runs from it, and finds the other names of its protected files: the targets of links,
// spellings in another letter case, and hard links to those that cannot be read.
//
// It lists the top of the workspace and of each root, and the protected
// directories, nearest entries first and up to 10,000 in each. Only if a file
// that cannot be read has a second hard link does it walk the workspace.
func Locate(place guard.Place) guard.Place {
	l := locator{links: map[string]string{}, entered: map[string]bool{}, listed: map[string][]fs.DirEntry{}}
	maps.Copy(l.links, place.Links)
	place.Workspace, place.Home = realPath(place.Workspace), realPath(place.Home)
	place.Roots, place.Private = l.realPaths(place.Roots), l.realPaths(place.Private)
	l.workspace = place.Workspace
	if place.Workspace != "" {
		place.Enclosing = guardfile.Dirs(place.Workspace)[1:]
		top := repository.Top(place.Workspace)
		if top != "" {
			place.Programs = gitPrograms(repository.ReadConfiguration(top, os.Environ()), top, func(string) bool { return false })
		}
	}
	if place.Workspace != "" && place.Home != "" && insideDir(place.Workspace, place.Home) {
		place.Private = append(place.Private, credentialsIn(place.Home)...)
	}

	for _, path := range place.Private {
		l.noteHardLinks(path)
	}
	for _, p := range place.Protections() {
		// Of a root, only what Spool loads is searched.
		if slices.Contains(place.Roots, p.Path) {
			continue
		}
		dir, name := filepath.Dir(p.Path), filepath.Base(p.Path)
		for _, entry := range l.list(dir) {
			if strings.EqualFold(entry.Name(), name) {
				l.protect(filepath.Join(dir, entry.Name()), p)
			}
		}
		// A file that does not exist yet may have a directory that is a link.
		if p.NoRead {
			l.protect(p.Path, p)
		}
	}
	l.findHardLinks()
	place.Links = l.links
	return place
}

type locator struct {
	workspace string
	links     map[string]string
	entered   map[string]bool
	listed    map[string][]fs.DirEntry
	// shared are the files that cannot be read and have several hard links.
	shared []sharedFile
}

type sharedFile struct {
	path string
	info fs.FileInfo
}

func realPath(path string) string {
	if path == "" {
		return ""
	}
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	return Resolve("/", path)
}

// realPaths keeps the names that were given as links, so that those cannot be pointed elsewhere.
func (l *locator) realPaths(paths []string) (resolved []string) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		target := realPath(path)
		resolved = append(resolved, target)
		if name := filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path)); name != target {
			l.links[name] = target
		}
	}
	return resolved
}

// list takes a directory that cannot be read for empty, as no tool can get at its files either.
func (l *locator) list(dir string) []fs.DirEntry {
	entries, ok := l.listed[dir]
	if !ok {
		if file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0); err == nil {
			entries, _ = file.ReadDir(-1)
			file.Close()
		}
		l.listed[dir] = entries
	}
	return entries
}

// protect records where one spelling of a protected path leads, and where the links below it do.
func (l *locator) protect(path string, p guard.Protection) {
	target := Resolve("/", path)
	if path != p.Path || target != path {
		l.links[path] = target
	}
	if p.NoRead {
		l.noteHardLinks(p.Path)
		return
	}
	// A directory goes by the name that it is protected under, and is listed where it really is.
	type directory struct{ name, target string }
	for queue, seen := []directory{{path, target}}, 0; len(queue) > 0 && seen < maxProtectedEntries; queue = queue[1:] {
		dir := queue[0]
		if l.entered[dir.target] || dir.target == "/" || strings.HasPrefix(l.workspace+"/", dir.target+"/") {
			continue
		}
		l.entered[dir.target] = true
		for _, entry := range l.list(dir.target) {
			seen++
			if entry.Type().IsRegular() {
				continue
			}
			next := directory{filepath.Join(dir.name, entry.Name()), filepath.Join(dir.target, entry.Name())}
			if entry.Type() == fs.ModeSymlink {
				next.target = Resolve("/", next.target)
				l.links[next.name] = next.target
			}
			queue = append(queue, next)
		}
	}
}

func (l *locator) noteHardLinks(path string) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Nlink > 1 {
		l.shared = append(l.shared, sharedFile{path, info})
	}
}

func (l *locator) findHardLinks() {
	if len(l.shared) == 0 || l.workspace == "" {
		return
	}
	seen := 0
	// The function returns no error, so neither does the walk.
	_ = filepath.WalkDir(l.workspace, func(path string, entry fs.DirEntry, err error) error {
		seen++
		if seen > maxLinkedEntries {
			return fs.SkipAll
		}
		if err == nil && entry.Type().IsRegular() {
			l.matchHardLink(path)
		}
		return nil
	})
}

func (l *locator) matchHardLink(path string) {
	info, err := os.Lstat(path)
	for _, file := range l.shared {
		if err == nil && path != file.path && os.SameFile(info, file.info) {
			l.links[path] = file.path
		}
	}
}
