package confine

import (
	"crypto/sha256"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/sandbox/internal/journal"
)

const (
	// maxTracked bounds the paths of one journal. With more, it counts as incomplete.
	maxTracked = 1_000_000
	// maxCopied bounds the content that one journal keeps.
	maxCopied = 128 << 20
	// clockLag is well over the time by which a file's times can lag the clock.
	clockLag = 50 * time.Millisecond
)

// tracker follows what the commands of a box do to paths, and notices when somebody else has changed one in between.
type tracker struct {
	// Mutex is held for all of a supervised call, so that the calls of a box do not overlap.
	sync.Mutex
	paths   map[string]*trackedPath
	files   map[fileID]*trackedFile
	writers writerWatch

	// journal is that of the call in hand, if any, and scope is that of the latest.
	journal *os.File
	scope   journal.Scope
	// carries says that the changes since the end of the last journal go into the next.
	carries  bool
	copied   int64
	overflow bool
	// skipped are ignored directories, in which no more paths are followed.
	skipped []string
}

type fileID struct{ device, inode uint64 }

type trackedPath struct {
	journal.Entry
	// file is what the commands left at the path, or nil for nothing.
	file *trackedFile
	// lasting paths outlive a journal, for the reviewer of a command that does.
	lasting bool
}

// trackedFile is an inode, in the state that the commands left it in.
type trackedFile struct {
	stamp journal.Stamp
	// open counts the descriptions through which they can still write it.
	open int
	// The rest is as in [journal.Entry].
	hash                           [sha256.Size]byte
	shared, overwritten, unwatched bool
	// watched is set while inotify reports on it.
	watched *watchedFile
}

func newTracker() *tracker {
	t := &tracker{paths: map[string]*trackedPath{}, files: map[fileID]*trackedFile{}}
	t.writers.lock = &t.Mutex
	return t
}

func stampOf(stat *unix.Stat_t) journal.Stamp {
	//nolint:unconvert // The types of the fields differ between architectures.
	return journal.NewStamp(uint64(stat.Dev), stat.Ino, stat.Mode, stat.Size, stat.Mtim.Nano())
}

func idOf(stamp journal.Stamp) fileID { return fileID{stamp.Device, stamp.Inode} }

// look returns the zero stamp for an entry that does not exist.
func look(e entry) (stamp journal.Stamp, changed time.Time) {
	stat, err := e.stat()
	if err != nil {
		return journal.Stamp{}, time.Time{}
	}
	return stampOf(&stat), time.Unix(stat.Ctim.Unix())
}

// is reports whether a state is the one that the commands left. A nil file stands for nothing.
func (f *trackedFile) is(now journal.Stamp) bool {
	switch {
	case f == nil:
		return now == journal.Stamp{}
	case f.open > 0 || f.unwatched:
		return idOf(now) == idOf(f.stamp)
	}
	return now == f.stamp && !f.writtenByOthers()
}

func (f *trackedFile) writtenByOthers() bool { return f.shared || f.overwritten }

func (t *tracker) skips(path string) bool {
	return slices.ContainsFunc(t.skipped, func(dir string) bool { return path != dir && within(path, dir) })
}

// before comes ahead of a command's change to an entry.
func (t *tracker) before(e entry, lasting bool) {
	t.writers.catchUp()
	now, changed := look(e)
	p, seen := t.paths[e.path]
	if seen && p.file.is(now) {
		p.lasting = p.lasting || lasting
		return
	}
	if !seen && len(t.paths) >= maxTracked && !lasting {
		t.overflow = true
		return
	}
	next := &trackedPath{Entry: journal.Entry{Found: now}, lasting: lasting || seen && p.lasting}
	t.paths[e.path] = next
	if seen && now.Mode&unix.S_IFMT != unix.S_IFDIR {
		next.Earlier = p.earlier(now)
	}
	known := t.files[idOf(now)]
	switch {
	case known == nil:
	case known.is(now) && !seen:
		next.Alias = now.Mode&unix.S_IFMT != unix.S_IFDIR
	case known.open == 0:
		delete(t.files, idOf(now))
	}
	if t.mayLackContent(changed) {
		next.Content, next.HasContent = t.copy(e, now)
	}
}

// earlier returns the start of the commands' changes that remain in a path which somebody else has now changed, or nil.
func (p *trackedPath) earlier(now journal.Stamp) *journal.Entry {
	first := p.Earlier
	if first == nil && p.entry().Left != p.Found {
		first = &p.Entry
	}
	if first == nil || first.Found == now {
		return nil
	}
	return first
}

// mayLackContent reports whether the baseline of the journal that will have a path may lack its state, which dates from a time.
func (t *tracker) mayLackContent(changed time.Time) bool {
	if t.journal == nil {
		return t.carries
	}
	return changed.After(t.scope.Began.Add(-clockLag))
}

// copy returns what a command is about to change, and what the checkpoint may not have.
func (t *tracker) copy(e entry, now journal.Stamp) (content []byte, ok bool) {
	if now.Mode&unix.S_IFMT == unix.S_IFLNK {
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(e.dir, e.name, target)
		return append([]byte(nil), target[:max(n, 0)]...), err == nil
	}
	content, _, err := readEntry(e, maxCopied-t.copied)
	t.copied += int64(len(content))
	return content, err == nil
}

// after follows the change, whether or not it succeeded.
func (t *tracker) after(e entry) {
	p := t.paths[e.path]
	if p == nil {
		return
	}
	now, _ := look(e)
	if now == (journal.Stamp{}) {
		p.file = nil
		return
	}
	f := t.file(now)
	if f != p.file && f.open > 0 && f.watched != nil {
		t.writers.watchDir(f.watched, e.parent())
	}
	p.file = f
}

// arrived follows [tracker.after] for an entry that has come from a path which is not tracked, where a command may have opened it.
func (t *tracker) arrived(e entry) {
	p := t.paths[e.path]
	if p == nil || p.file == nil || p.file.stamp.Mode&unix.S_IFMT != unix.S_IFREG || p.file.open > 0 {
		return
	}
	if written, err := hasWriter(e); written || err != nil {
		p.file.unwatched = true
	}
}

func (t *tracker) file(now journal.Stamp) *trackedFile {
	f := t.files[idOf(now)]
	// A closed file that somebody else has written was noted by before, so this is a new one with its number.
	if f == nil || f.writtenByOthers() && f.open == 0 {
		f = new(trackedFile)
		t.files[idOf(now)] = f
	}
	if now.Size != f.stamp.Size {
		f.hash = [sha256.Size]byte{}
	}
	f.stamp = now
	return f
}

// opened says that a command gets a descriptor through which it can write a file of the directory.
func (t *tracker) opened(fd int, dir string) {
	if now, _ := look(entry{dir: fd}); now != (journal.Stamp{}) {
		t.writers.add(t.file(now), fd, dir)
	}
}

// isOpen reports whether a command can still write the file that fd refers to.
func (t *tracker) isOpen(fd int) bool {
	t.writers.catchUp()
	now, _ := look(entry{dir: fd})
	f := t.files[idOf(now)]
	return f != nil && (f.open > 0 || f.unwatched)
}

// asLeft reports whether nobody else has changed a path since the commands did.
func (t *tracker) asLeft(path string) bool {
	t.writers.catchUp()
	p := t.paths[path]
	now, _ := look(entryAt(path))
	return p != nil && p.file.is(now) && (p.file == nil || !p.file.writtenByOthers())
}
