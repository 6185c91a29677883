package unreviewed

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

// recordedIn returns the versions of the paths in dir, with paths that start from dir.
// Of the stores further down, it reads those that can know of one of the given files.
func recordedIn(dir string, files []events.Path) ([]Version, error) {
	dirs := map[string]bool{dir: true}
	for _, file := range files {
		if part := guard.LoadedPart(string(file)); part != "" {
			dirs[filepath.Join(dir, filepath.Dir(part))] = true
		}
	}
	var versions []Version
	for each := range dirs {
		around, err := versionsAround(each)
		if err != nil {
			return nil, err
		}
		for _, v := range around {
			if rel, err := filepath.Rel(dir, v.abs); err == nil && filepath.IsLocal(rel) {
				v.Path = events.Path(rel)
				versions = append(versions, v.Version)
			}
		}
	}
	return versions, nil
}

// ResolveAll is [Resolve] for a copy of dir that cannot hold a store. read returns a file as it was copied.
// The result has what to put in place of each file that is not the user's, or the zero File for nothing.
func ResolveAll(dir string, files []events.Path, read func(events.Path) File) (map[events.Path]File, error) {
	versions, err := recordedIn(dir, files)
	if err != nil {
		return nil, err
	}
	replaced := map[events.Path]File{}
	for _, v := range versions {
		found := read(v.Path)
		if _, done := replaced[v.Path]; done || !found.Exists() {
			continue
		}
		switch exactly, partly := v.covers(found); {
		case partly:
			return nil, errPartly(filepath.Join(dir, string(v.Path)))
		case exactly && v.Users.IsLink():
			replaced[v.Path] = File{}
		case exactly:
			replaced[v.Path] = v.Users
		}
	}
	return replaced, nil
}

// Carry records, in a copy of the directory from, which of its files are versions that are not the user's.
func Carry(from, to string) error {
	from, err := filepath.EvalSymlinks(from)
	if err != nil {
		return err
	}
	to, err = filepath.EvalSymlinks(to)
	if err != nil {
		return err
	}
	files, err := filesIn(to)
	if err != nil {
		return err
	}
	versions, err := recordedIn(from, files)
	if err != nil {
		return err
	}
	for _, v := range versions {
		found, err := Read(filepath.Join(to, string(v.Path)))
		if err != nil {
			return err
		}
		if exactly, partly := v.covers(found); !found.Exists() || !exactly && !partly {
			continue
		}
		if v.ChangingIn != "" { // nothing will judge the copy
			v.ChangingIn, v.Hash = "", found.Hash()
		}
		if err := addIn(to, v); err != nil {
			return err
		}
	}
	return nil
}

// Mark records that a file in dir, as it is now, is not the user's.
func Mark(dir string, file events.Path) error {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	found, err := Read(filepath.Join(dir, string(file)))
	if err != nil || !found.Exists() {
		return err
	}
	return addIn(dir, Version{Path: file, Hash: found.Hash(), Lines: found.Lines()})
}

// addIn adds a version to the store of a copy. A link on the way to that store came with the copy, so it is not followed.
func addIn(dir string, v Version) error {
	if gitDir := CommonDir(dir); gitDir != "" {
		return InRepository(gitDir).Add("", v)
	}
	store := InDirectory(dir)
	for _, step := range []string{filepath.Dir(string(store)), string(store)} {
		info, err := os.Lstat(step)
		if !errors.Is(err, fs.ErrNotExist) && (err != nil || !info.IsDir()) {
			return events.Invalidf("an agent's command wrote %s, and the copy cannot record that, since its %s is no directory: review the file, then run `%s`",
				v.Path, filepath.Base(step), AcceptCommand)
		}
	}
	v.Users = File{} // such a store supplies no content
	return store.Add("", v)
}

func filesIn(dir string) (files []events.Path, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, events.Path(strings.TrimPrefix(path, dir+"/")))
		}
		if errors.Is(err, fs.ErrPermission) { // no loader can read it either
			return nil
		}
		return err
	})
	return files, err
}
