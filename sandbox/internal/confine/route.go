package confine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// step is an existing directory entry, named by a path without links.
type step struct {
	path string
	dir  bool
	link string // its target, if it is a symbolic link
}

// route is how a path resolves. Whoever can replace a step can make the path
// lead elsewhere.
type route struct {
	steps []step
	// end is where the path leads. If that does not exist, missing has it and its
	// missing parents, outermost first.
	end     step
	missing []string
	// barred says that end is a directory on the way, which could not be searched.
	barred bool
}

func follow(path string) route {
	var r route
	r.end = step{path: "/", dir: true}
	links := 0
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		next := step{path: filepath.Join(r.end.path, name)}
		if next.path == r.end.path {
			continue
		}
		info, err := os.Lstat(next.path)
		if errors.Is(err, fs.ErrPermission) {
			r.barred = true
			break
		}
		if err != nil {
			r.missing = append(r.missing, next.path)
			r.end = next
			continue
		}
		next.dir = info.IsDir()
		if info.Mode()&fs.ModeSymlink != 0 {
			next.link, _ = os.Readlink(next.path)
		}
		r.steps = append(r.steps, next)
		if next.link == "" || links == maxLinks {
			r.end = next
			continue
		}
		links++
		rest = append(strings.Split(next.link, "/"), rest...)
		if filepath.IsAbs(next.link) {
			r.end = step{path: "/", dir: true}
		}
	}
	return r
}

func (r route) exists() bool {
	return len(r.missing) == 0 || r.missing[len(r.missing)-1] != r.end.path
}

// within reports whether path is dir or lies under it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return dir == "/" || ok && (rest == "" || rest[0] == '/')
}
