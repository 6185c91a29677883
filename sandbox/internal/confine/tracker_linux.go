package confine

import (
	"maps"
	"os"
	"slices"
	"strings"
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

	// journal is that of the call in hand, if any. It covers the paths under root, since the time began.
	journal  *os.File
	root     string
	began    time.Time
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
	open              int
	shared, unwatched bool
}

func newTracker() *tracker {
	return &tracker{paths: map[string]*trackedPath{}, files: map[fileID]*trackedFile{}}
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
	return now == f.stamp && !f.shared
}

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
	p = &trackedPath{Entry: journal.Entry{Found: now}, lasting: lasting || seen && p.lasting}
	t.paths[e.path] = p
	if known := t.files[idOf(now)]; known != nil && known.is(now) && !seen && !e.isDir() {
		p.Earlier = true
		return
	}
	if known := t.files[idOf(now)]; known != nil && known.open == 0 {
		delete(t.files, idOf(now))
	}
	if t.journal != nil && changed.After(t.began.Add(-clockLag)) {
		p.Content, p.HasContent = t.copy(e, now)
	}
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
	p.file = t.file(now)
}

func (t *tracker) file(now journal.Stamp) *trackedFile {
	f := t.files[idOf(now)]
	// A closed file that somebody else has written was noted by before, so this is a new one with its number.
	if f == nil || f.shared && f.open == 0 {
		f = new(trackedFile)
		t.files[idOf(now)] = f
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
	now, _ := look(entry{dir: unix.AT_FDCWD, name: path})
	return p != nil && p.file.is(now) && (p.file == nil || !p.file.shared)
}

// begin starts on a journal. What came before it is the business of earlier calls.
func (t *tracker) begin(file *os.File, root string, began time.Time) {
	t.Lock()
	defer t.Unlock()
	t.writers.catchUp()
	if t.journal != nil {
		t.journal.Close()
	}
	t.journal, t.root, t.began, t.copied, t.overflow, t.skipped = file, root, began, 0, false, nil
	maps.DeleteFunc(t.files, func(_ fileID, f *trackedFile) bool { return f.open == 0 })
	for path, p := range t.paths {
		switch {
		case p.file != nil && p.file.open > 0:
			p.Entry, p.file.shared = journal.Entry{Earlier: true}, false
		case !p.lasting:
			delete(t.paths, path)
		case p.file == nil:
			p.Entry = journal.Entry{}
		default:
			p.Entry = journal.Entry{Found: p.file.stamp}
		}
	}
}

// end completes the journal, if there is one.
func (t *tracker) end() error {
	t.Lock()
	defer t.Unlock()
	if t.journal == nil {
		return nil
	}
	file := t.journal
	t.journal = nil
	defer file.Close()
	t.writers.catchUp()
	t.writers.refresh()
	// A file that a background command still has open was closed by somebody else.
	if len(t.files) > 0 {
		for _, id := range openForWriting() {
			if f := t.files[id]; f != nil && f.open == 0 && !f.unwatched {
				f.shared = true
			}
		}
	}
	part := journal.Part{Closed: !t.overflow, Entries: make(map[string]journal.Entry, len(t.paths))}
	for _, dir := range t.skipped {
		part.Skipped = append(part.Skipped, strings.TrimPrefix(dir, t.root+"/"))
	}
	for path, p := range t.paths {
		e := p.Entry
		if f := p.file; f != nil {
			e.Left, e.Shared, e.Unwatched = f.stamp, f.shared, f.unwatched
		}
		p.Content, p.HasContent = nil, false
		if rel, inside := strings.CutPrefix(path, t.root+"/"); inside && !t.skips(path) && (e.Left != e.Found || e.Earlier || e.Unwatched) {
			part.Entries[rel] = e
		}
	}
	return journal.Append(file, part)
}
