package sandbox

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/sandbox/internal/edit"
)

// draft is a file as a stage has it so far. Its methods need the stage's lock.
type draft struct {
	w     *Workspace
	stage *Stage
	path  string
}

// load returns the file's entry, from the disk if it is not staged. vet can refuse it by its size before it is read.
func (d draft) load(vet func(size int64) error) (entry, error) {
	if e, ok := d.stage.entries[d.path]; ok {
		if e.After.Kind == events.FileDir {
			return entry{}, errDirectory
		}
		return e, nil
	}
	e := entry{Change: events.Change{Path: events.Path(d.path)}}
	info, err := d.w.root.Lstat(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return e, nil
	}
	if err := regular(info, err); err != nil {
		return e, err
	}
	if err := d.stage.checkSize("has", info.Size()); err != nil {
		return e, err
	}
	if err := vet(info.Size()); err != nil {
		return e, err
	}
	// A rename asks only the directory's permission, and would defeat a read-only file.
	if err := d.writable(d.path); err != nil {
		return e, err
	}
	content := boundedBuffer{room: info.Size()}
	var out io.Writer = &content
	if d.stage.transient && info.Size() > edit.MaxSize {
		out = io.Discard
	}
	if e.Before, err = d.w.capture(d.path, nil, out); err != nil {
		return e, err
	}
	switch e.Before.Kind {
	case events.FileRegular:
		e.After, e.before, e.after = e.Before, content.data.Bytes(), content.data.Bytes()
		return e, nil
	case events.FileOther:
		return e, syscall.EACCES
	}
	return e, ErrModified
}

// store stages new content for what load returned, and the directories that it needs, or nothing.
func (d draft) store(e entry, content string) error {
	if err := d.stage.checkSize("would have", int64(len(content))); err != nil {
		return err
	}
	mask := umask()
	if e.After.IsZero() {
		e.After = events.FileState{Kind: events.FileRegular, Mode: 0o666 &^ mask}
	}
	e.after = []byte(content)
	e.After.Hash, e.After.Size = events.Sum(e.after), int64(len(content))
	if err := d.stage.checkTotals(e); err != nil {
		return err
	}
	missing, inherited, err := d.missingParents()
	if err != nil {
		return err
	}
	for _, dir := range missing {
		after := events.FileState{Kind: events.FileDir, Mode: 0o777&^mask | inherited}
		d.stage.entries[dir] = entry{Change: events.Change{Path: events.Path(dir), After: after}}
	}
	if e.changed() {
		d.stage.entries[d.path] = e
	} else {
		delete(d.stage.entries, d.path)
	}
	return nil
}

// missingParents returns the file's directories that are neither on disk nor
// staged, and the bits of mode that mkdir would pass on to them.
func (d draft) missingParents() (missing []string, inherited uint32, err error) {
	for dir := path.Dir(d.path); ; dir = path.Dir(dir) {
		if e, ok := d.stage.entries[dir]; ok {
			if e.After.Kind != events.FileDir {
				return nil, 0, syscall.ENOTDIR
			}
			return missing, e.After.Mode & syscall.S_ISGID, nil
		}
		info, err := d.w.root.Lstat(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist) && dir != ".":
			missing = append(missing, dir)
			continue
		case err != nil:
			return nil, 0, err
		case !info.IsDir():
			return nil, 0, syscall.ENOTDIR
		case runtime.GOOS == "linux":
			inherited = modeOf(info) & syscall.S_ISGID
		}
		// Apply would unlock a read-only directory, which a file tool must respect.
		return missing, inherited, d.writable(dir)
	}
}

func (d draft) writable(path string) error {
	err := unix.Access(filepath.Join(d.w.dir, path), unix.W_OK)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return err
	}
	return nil
}

// boundedBuffer refuses a file that has grown since its size was checked.
type boundedBuffer struct {
	data bytes.Buffer
	room int64
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.room -= int64(len(p))
	if b.room < 0 {
		return 0, errGrowing
	}
	return b.data.Write(p)
}
