package sandbox

import (
	"slices"
	"strings"
)

// covers reports whether path lies in one of the trees, by its name or through links.
func covers(trees []string, path string) bool {
	target := realPath(path)
	return slices.ContainsFunc(trees, func(tree string) bool {
		resolved := realPath(tree)
		return insideDir(tree, path) || insideDir(resolved, path) || insideDir(resolved, target)
	})
}

func insideAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return insideDir(dir, path) })
}

// insideDir reports whether a clean path is dir or lies under it.
func insideDir(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}
