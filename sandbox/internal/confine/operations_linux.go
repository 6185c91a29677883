package confine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// operation is a system call that can change a file or a directory entry.
type operation struct {
	// openFlags, unless 0, is the argument whose flags say whether it does.
	openFlags uint32
	perform   func(*call) error
}

func withCommonOperations(all map[uint32]operation) map[uint32]operation {
	maps.Copy(all, map[uint32]operation{
		unix.SYS_OPENAT:    {openFlags: 2, perform: func(c *call) error { return c.open(c.pathAt(0), c.args[2], c.args[3]) }},
		unix.SYS_OPENAT2:   {perform: (*call).openHow},
		unix.SYS_MKDIRAT:   {perform: func(c *call) error { return c.mkdir(c.pathAt(0), c.args[2]) }},
		unix.SYS_MKNODAT:   {perform: func(c *call) error { return c.mknod(c.pathAt(0), c.args[2], c.args[3]) }},
		unix.SYS_SYMLINKAT: {perform: func(c *call) error { return c.symlink(c.path(0), c.pathAt(1)) }},
		unix.SYS_LINKAT:    {perform: func(c *call) error { return c.link(c.pathAt(0), c.pathAt(2), c.args[4]) }},
		unix.SYS_RENAMEAT2: {perform: func(c *call) error { return c.rename(c.pathAt(0), c.pathAt(2), c.args[4]) }},
		unix.SYS_UNLINKAT:  {perform: func(c *call) error { return c.unlink(c.pathAt(0), c.args[2]) }},
		unix.SYS_UMASK:     {perform: (*call).forgetUmasks},
		unix.SYS_BIND:      {perform: (*call).bind},
		unix.SYS_TRUNCATE:  {perform: func(c *call) error { return c.truncate(c.path(0), c.args[1]) }},
		unix.SYS_FCHMOD:    {perform: func(c *call) error { return c.chmod(c.descriptor(0), c.args[1], unix.AT_EMPTY_PATH) }},
		unix.SYS_FCHMODAT:  {perform: func(c *call) error { return c.chmod(c.pathAt(0), c.args[2], 0) }},
		unix.SYS_FCHMODAT2: {perform: func(c *call) error { return c.chmod(c.pathAt(0), c.args[2], c.args[3]) }},
		unix.SYS_UTIMENSAT: {perform: func(c *call) error { return c.setTimesAt(nanoseconds, c.args[3]) }},
		unix.SYS_SETXATTR:  {perform: func(c *call) error { return c.setACL(c.path(0), 0) }},
		unix.SYS_LSETXATTR: {perform: func(c *call) error { return c.setACL(c.path(0), unix.AT_SYMLINK_NOFOLLOW) }},
		unix.SYS_FSETXATTR: {perform: func(c *call) error { return c.setACL(c.descriptor(0), unix.AT_EMPTY_PATH) }},
	})
	return all
}

// create makes the entry that l names, which must not exist.
func (c *call) create(l location, a action, build func(entry) error) error {
	e, err := c.locate(l)
	if err != nil {
		return err
	}
	if e.exists() {
		return unix.EEXIST
	}
	if err := c.adoptUmask(); err != nil {
		return err
	}
	return c.change(e, a, func() error { return build(e) })
}

func (c *call) mkdir(l location, mode uint64) error {
	// Programs make a file's directory before each file, so most often it is there.
	if filepath.IsAbs(l.path) && !within(l.path, "/proc") && (entry{dir: unix.AT_FDCWD, name: l.path}).exists() {
		return unix.EEXIST
	}
	return c.create(l, makesDirectory, func(e entry) error { return unix.Mkdirat(e.dir, e.name, uint32(mode)) })
}

func (c *call) mknod(l location, mode, device uint64) error {
	return c.create(l, arrives, func(e entry) error { return unix.Mknodat(e.dir, e.name, uint32(mode), int(device)) })
}

func (c *call) symlink(target, l location) error {
	if target.err != nil {
		return target.err
	}
	c.linkTarget = target.path
	return c.create(l, makesLink, func(e entry) error { return unix.Symlinkat(target.path, e.dir, e.name) })
}

func (c *call) link(from, to location, flags uint64) error {
	if uint32(flags)&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return unix.EINVAL
	}
	lookup := flags & unix.AT_EMPTY_PATH
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		lookup |= unix.AT_SYMLINK_NOFOLLOW
	}
	source, err := c.find(from, lookup)
	if err != nil {
		return err
	}
	c.source = source
	return c.create(to, arrives, func(e entry) error {
		// A second name would be a way to write, or read, past the rules for the first.
		if err := c.permitAlias(source, e); err != nil {
			return err
		}
		return unix.Linkat(unix.AT_FDCWD, reopening(source.dir), e.dir, e.name, unix.AT_SYMLINK_FOLLOW)
	})
}

func (c *call) unlink(l location, flags uint64) error {
	e, err := c.locate(l)
	if err != nil {
		return err
	}
	if _, err := e.stat(); err != nil {
		return err
	}
	return c.change(e, removes, func() error { return unix.Unlinkat(e.dir, e.name, int(uint32(flags))) })
}

func (c *call) rename(from, to location, flags uint64) error {
	source, err := c.locate(from)
	if err != nil {
		return err
	}
	target, err := c.locate(to)
	if err != nil {
		return err
	}
	if _, err := source.stat(); err != nil {
		return err
	}
	// mv tries this first, and takes EEXIST as the sign to move into a directory.
	if flags&unix.RENAME_NOREPLACE != 0 && target.exists() {
		return unix.EEXIST
	}
	if flags == 0 && c.isConfig(target) {
		return c.replaceConfig(source, target)
	}
	moves := [][2]entry{{source, target}}
	if flags&unix.RENAME_EXCHANGE != 0 {
		moves = append(moves, [2]entry{target, source})
	}
	var changed []entry
	for _, move := range moves {
		inside, err := c.permitMove(move[0], move[1])
		if err != nil {
			return err
		}
		changed = slices.Concat(changed, move[:], inside)
	}
	return c.tracked(changed, func() error {
		return unix.Renameat2(source.dir, source.name, target.dir, target.name, uint(uint32(flags)))
	})
}

// permitMove also returns the old and new entries of what a directory holds, where they are of interest.
func (c *call) permitMove(source, target entry) (inside []entry, err error) {
	c.source = source
	if !c.plan.mayMove(source.path, target.path) {
		return nil, c.refuse(source.path, target.path)
	}
	if err := c.permit(source, departs); err != nil {
		return nil, err
	}
	if err := c.permit(target, arrives); err != nil {
		return nil, err
	}
	if !source.isDir() || !c.mustList(source.path, target.path) {
		return nil, nil
	}
	err = fs.WalkDir(os.DirFS(reopening(source.dir)+"/"+source.name), ".", func(rel string, found fs.DirEntry, err error) error {
		switch {
		case err != nil:
			// What cannot be listed could be a protected file on its way in.
			return unix.EACCES
		case found.Name() == ".git" && found.IsDir():
			return fs.SkipDir
		case rel == ".":
			return nil
		}
		from, to := source.below(rel), target.below(rel)
		inside = append(inside, from, to)
		return errors.Join(c.announce(from.path), c.announce(to.path))
	})
	return inside, err
}

// mustList reports whether the paths in a directory that moves can matter to the journal or the reviewer.
func (c *call) mustList(from, to string) bool {
	matters := func(path string) bool {
		canBeLoaded := c.plan.journaled(path) && !strings.Contains(path, "/node_modules/")
		return canBeLoaded || c.tracks(path) || c.plan.reviewed(path)
	}
	return matters(from) || matters(to)
}

// bind only checks. A socket keeps the path that it was bound by, so the caller must
// bind it, and one that changes the path meanwhile can put a socket at a protected name.
func (c *call) bind() error {
	address := c.read(c.args[1], int(min(uint32(c.args[2]), unix.SizeofSockaddrUnix)))
	if len(address) <= 2 || binary.NativeEndian.Uint16(address) != unix.AF_UNIX {
		return errPass
	}
	path, _, _ := bytes.Cut(address[2:], []byte{0})
	if e, err := c.locate(location{base: unix.AT_FDCWD, path: string(path)}); err == nil && !e.exists() && !c.plan.isFree(e.path) {
		return unix.EACCES
	}
	return errPass
}
