package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	inert    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = inert | unix.MOUNT_ATTR_RDONLY
)

// detachedMount is a detached mount, and the place where it belongs.
type detachedMount struct {
	step
	tree int
	// scaffold says that it is an empty file system, to hold the mounts under it.
	scaffold bool
}

// mountView moves this thread to a new mount namespace that shows p.
func mountView(p *plan, store string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	// A mount that the host makes later would arrive writable.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}

	// The kernel refuses to move or remove an entry that has a mount on it anywhere in
	// the namespace. So pins go on the host's tree, where the layers then cover them:
	// in sight, they would stop links and renames across them.
	var layers []layer
	for _, s := range slices.Backward(byPath(p.pins)) {
		layers = append(layers, layer{step: s, access: hidden})
	}
	pins := len(layers)
	layers = append(layers, byPath(p.layers)...)

	// All trees are copied first, while the host's are in sight and writable.
	var grafts []detachedMount
	defer func() {
		for _, g := range grafts {
			unix.Close(g.tree)
		}
	}()
	for i, l := range layers {
		g := detachedMount{step: l.step, scaffold: i >= pins && l.access == hidden && (p.showsUnder(l.path) || slices.Contains(p.view.Homes, l.path))}
		var err error
		if g.scaffold {
			g.tree, err = emptyTree()
		} else {
			g.tree, err = copyTree(l.origin(store))
		}
		if err != nil {
			return fmt.Errorf("prepare %s: %w", l.path, err)
		}
		grafts = append(grafts, g)
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: readOnly}); err != nil {
		return os.NewSyscallError("mount_setattr", err)
	}
	for _, g := range grafts {
		if err := g.attach(p.covered(g.path)); err != nil {
			return fmt.Errorf("mount %s: %w", g.path, err)
		}
	}
	for _, s := range p.links {
		if err := makeEntry(s); err != nil {
			return fmt.Errorf("link %s: %w", s.path, err)
		}
	}
	for _, g := range grafts {
		if g.scaffold {
			if err := unix.MountSetattr(g.tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}); err != nil {
				return fmt.Errorf("hide %s: %w", g.path, err)
			}
		}
	}
	return nil
}

// origin returns the tree that a layer shows, and the attributes of its mount.
func (l layer) origin(store string) (path string, attributes uint64) {
	switch {
	case l.access == private && l.path == "/dev":
		return l.source, unix.MOUNT_ATTR_NOSUID
	case l.access == private:
		return l.source, inert
	case l.access == writable:
		return l.path, inert
	case l.access != hidden:
		return l.path, readOnly
	case l.source != "":
		return l.source, readOnly
	case l.dir:
		return filepath.Join(store, sealedDir), readOnly
	}
	return filepath.Join(store, sealedFile), readOnly
}

// openExact opens a path of the plan. Those have no links on the way, unless a
// running command has put one there since.
func openExact(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

func copyTree(path string, attributes uint64) (int, error) {
	fd, err := openExact(path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(fd)
	tree, err := unix.OpenTree(fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(tree, "", unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: attributes}); err != nil {
		unix.Close(tree)
		return -1, err
	}
	return tree, nil
}

func emptyTree() (int, error) {
	fs, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(fs)
	if err := unix.FsconfigSetString(fs, "mode", "555"); err != nil {
		return -1, err
	}
	if err := unix.FsconfigCreate(fs); err != nil {
		return -1, err
	}
	return unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, inert)
}

// attach mounts g. Only a covered place is made, since any other is the user's.
func (g detachedMount) attach(covered bool) error {
	if covered {
		if err := makeEntry(step{path: g.path, dir: g.dir}); err != nil {
			return err
		}
	}
	place, err := openExact(g.path)
	if err != nil {
		return err
	}
	defer unix.Close(place)
	return unix.MoveMount(g.tree, "", place, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// makeEntry makes an empty likeness of s, with its parents, unless there is one.
func makeEntry(s step) error {
	parent, name := filepath.Dir(s.path), filepath.Base(s.path)
	dir, err := openExact(parent)
	if errors.Is(err, unix.ENOENT) {
		if err = makeEntry(step{path: parent, dir: true}); err == nil {
			dir, err = openExact(parent)
		}
	}
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	switch {
	case s.link != "":
		err = unix.Symlinkat(s.link, dir, name)
	case s.dir:
		err = unix.Mkdirat(dir, name, 0o755)
	default:
		err = unix.Mknodat(dir, name, unix.S_IFREG, 0)
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}
