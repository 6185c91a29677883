package confine

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxIdleDirs bounds the directories that stay watched with no open file in them.
	maxIdleDirs = 32
	// maxClosed files stay watched after their last close, and at times twice as many. That close
	// may have been somebody else's, which shows only when the command's own follows.
	maxClosed = 512
	// readPause is the least time between two readings of the events that nothing waits for.
	// A hash is of use only if it is taken before the file's next change, so hashingPause is shorter.
	readPause    = 10 * time.Millisecond
	hashingPause = time.Millisecond
	// maxHashedFile bounds a file whose content is hashed at its last close.
	maxHashedFile = 8 << 20
)

// writerWatch learns from inotify when the files that commands write are closed. The supervisor sees every
// opening of theirs, so a close too many is somebody else's, and so is a write after the last close.
type writerWatch struct {
	// lock guards all of it.
	lock sync.Locker
	// inotify is valid once files is set.
	inotify int
	files   map[int32]*watchedFile
	// closed has the watches of the files that were closed last, the oldest first.
	closed []int32
	// dirs counts the open files of each watched directory. They are watched only because inotify merges equal events
	// that follow each other. Each close is then reported for the directory too, which keeps two closes of one file apart.
	dirs map[int32]int
	// hashBudget is how many more bytes of closed files may be hashed.
	hashBudget int64
}

type watchedFile struct {
	*trackedFile
	watch int32
	// final says that the file's stamp has been taken after its last close. Until then fd refers to it, and dir is its directory's watch.
	final bool
	fd    int
	dir   int32
	// rewritten says that the file has been written since its stamp became final.
	rewritten bool
}

// add counts a new description of a file in dir, which fd refers to.
func (w *writerWatch) add(f *trackedFile, fd int, dir string) {
	f.hash = [sha256.Size]byte{}
	if err := w.watchFile(f, fd, dir); err != nil {
		f.unwatched = true
		return
	}
	f.open++
	w.trim()
}

func (w *writerWatch) watchFile(f *trackedFile, fd int, dir string) error {
	if err := w.start(); err != nil {
		return err
	}
	watch, err := w.addWatch(reopening(fd), unix.IN_CLOSE_WRITE|unix.IN_MODIFY)
	if err != nil {
		return err
	}
	if known := w.files[watch]; known != nil && !known.final {
		return nil
	}
	held, err := unix.Open(reopening(fd), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	f.watched = &watchedFile{trackedFile: f, watch: watch, fd: held}
	w.files[watch] = f.watched
	w.watchDir(f.watched, dir)
	return nil
}

func (w *writerWatch) start() (err error) {
	if w.files != nil {
		return nil
	}
	if w.inotify, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return err
	}
	w.files, w.dirs = map[int32]*watchedFile{}, map[int32]int{}
	go w.follow()
	return nil
}

// follow reads the events of commands that only write, which would otherwise overflow the queue.
func (w *writerWatch) follow() {
	for {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(w.inotify), Events: unix.POLLIN}}, -1)
		w.lock.Lock()
		w.catchUp()
		pause := readPause
		if w.hashBudget > 0 {
			pause = hashingPause
		}
		w.lock.Unlock()
		time.Sleep(pause)
	}
}

// addWatch returns the same number for as long as an inode is watched. Replacing its mask would lose the events of that moment.
func (w *writerWatch) addWatch(path string, mask uint32) (int32, error) {
	watch, err := unix.InotifyAddWatch(w.inotify, path, mask|unix.IN_MASK_ADD)
	return int32(watch), err
}

// watchDir watches the directory that an open file is now in. It asks the kernel each time, since another directory may have taken the path.
func (w *writerWatch) watchDir(f *watchedFile, path string) {
	w.leaveDir(f)
	watch, err := w.addWatch(path, unix.IN_CLOSE_WRITE|unix.IN_ONLYDIR)
	if err != nil {
		f.unwatched = true
		return
	}
	f.dir = watch
	w.dirs[watch]++
	if len(w.dirs) <= max(len(w.files)-len(w.closed), 1)+maxIdleDirs {
		return
	}
	for watch, users := range w.dirs {
		if users == 0 {
			_, _ = unix.InotifyRmWatch(w.inotify, uint32(watch))
			delete(w.dirs, watch)
		}
	}
}

func (w *writerWatch) leaveDir(f *watchedFile) {
	if f.dir != 0 {
		w.dirs[f.dir]--
		f.dir = 0
	}
}

// catchUp takes the final stamps of the files that have been closed.
func (w *writerWatch) catchUp() {
	if w.files == nil {
		return
	}
	for closed := w.read(); len(closed) > 0; {
		hashes := w.hashBudget > 0
		for _, f := range closed {
			f.restamp()
			w.hash(f)
		}
		// Somebody who wrote just before a stamp was taken shows in the next reading. A hash must not become final before that.
		var next []*watchedFile
		if hashes {
			next = w.read()
		}
		for _, f := range closed {
			unix.Close(f.fd)
			w.leaveDir(f)
			f.final = true
			w.closed = append(w.closed, f.watch)
		}
		closed = next
	}
}

// trim stops watching the files that were closed longest ago, once there are many.
func (w *writerWatch) trim() {
	if len(w.closed) < 2*maxClosed {
		return
	}
	// A command's close that is still to come would go unseen, so the files that commands have open are looked up first.
	open := openForWriting()
	for _, f := range w.files {
		if f.final && !f.unwatched && open[idOf(f.stamp)] {
			f.shared = true
		}
	}
	oldest := w.closed[:maxClosed]
	w.closed = w.closed[maxClosed:]
	w.catchUp()
	for _, watch := range oldest {
		f := w.files[watch]
		if f == nil || !f.final {
			continue
		}
		_, _ = unix.InotifyRmWatch(w.inotify, uint32(watch))
		delete(w.files, watch)
		f.watched = nil
	}
}

func (w *writerWatch) hash(f *watchedFile) {
	if w.hashBudget <= 0 {
		return
	}
	if content, _, err := readEntry(entry{dir: f.fd}, maxHashedFile); err == nil {
		f.hash = sha256.Sum256(content)
		w.hashBudget -= int64(len(content))
	}
}

// read applies the events that have been reported, and returns the files that are open no more.
func (w *writerWatch) read() (closed []*watchedFile) {
	var buffer [4096]byte
	for {
		n, _ := unix.Read(w.inotify, buffer[:])
		for events := buffer[:max(n, 0)]; len(events) > 0; {
			word := binary.NativeEndian.Uint32
			watch, mask := int32(word(events)), word(events[4:])
			events = events[unix.SizeofInotifyEvent+word(events[12:]):]
			if mask&unix.IN_Q_OVERFLOW != 0 {
				closed = append(closed, w.loseCount()...)
			} else if f := w.files[watch]; f != nil && f.apply(mask) {
				closed = append(closed, f)
			}
		}
		if n < len(buffer)-unix.SizeofInotifyEvent-unix.NAME_MAX-1 {
			return closed
		}
	}
}

// loseCount gives up on the open files, whose closes may have been among lost events, and returns them.
func (w *writerWatch) loseCount() (files []*watchedFile) {
	for _, f := range w.files {
		if !f.final && f.open > 0 {
			f.open, f.unwatched = 0, true
			files = append(files, f)
		}
	}
	return files
}

// apply reports whether an event is the commands' last close of the file.
func (f *watchedFile) apply(mask uint32) (last bool) {
	closes := mask&unix.IN_CLOSE_WRITE != 0
	switch {
	case mask&(unix.IN_CLOSE_WRITE|unix.IN_MODIFY) == 0:
	case !f.final && f.open > 0:
		if closes {
			f.open--
		}
		return f.open == 0
	case f.final && !closes:
		// The stamp shows whether that was the supervisor, which truncates and sets times without opening.
		f.rewritten = true
	case f.rewritten:
		f.overwritten = true
	default:
		f.shared = true
	}
	return false
}

// refresh takes the stamps of the files that are still open.
func (w *writerWatch) refresh() {
	for _, f := range w.files {
		if !f.final {
			f.restamp()
		}
	}
}

// restamp takes what writing changes. The mode changes only by calls that the supervisor sees.
func (f *watchedFile) restamp() {
	now, _ := look(entry{dir: f.fd})
	f.stamp.Size, f.stamp.ModTime = now.Size, now.ModTime
}

// openForWriting returns the files that the box's processes can still write.
func openForWriting() map[fileID]bool {
	files := map[fileID]bool{}
	for _, pid := range commandProcesses() {
		links, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/fd/*") // the pattern is valid
		for _, link := range links {
			// The link's own mode says how the file is open.
			var own, file unix.Stat_t
			if unix.Lstat(link, &own) == nil && own.Mode&unix.S_IWUSR != 0 && unix.Stat(link, &file) == nil {
				files[idOf(stampOf(&file))] = true
			}
		}
	}
	return files
}

// hasWriter reports whether any process of the machine has a regular file open for writing, for which the kernel refuses a read lease.
func hasWriter(e entry) (bool, error) {
	fd, err := unix.Openat(e.dir, e.name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, err
	}
	defer unix.Close(fd)
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if errors.Is(err, unix.EAGAIN) {
		// A close is reported a moment before the file loses its writer.
		time.Sleep(time.Millisecond)
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	}
	if errors.Is(err, unix.EAGAIN) {
		return true, nil
	}
	return false, err
}
