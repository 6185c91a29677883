package confine

import (
	"encoding/binary"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// maxIdleDirs bounds the directories that stay watched with no open file in them.
	maxIdleDirs = 32
	// maxClosed bounds the files that stay watched after their last close. That close may have been
	// somebody else's, which shows only when the command's own follows.
	maxClosed = 512
)

// writerWatch learns from inotify when the files that commands write are closed. The supervisor sees every
// opening of theirs, so a close too many is somebody else's. Events are read only when their result is needed.
type writerWatch struct {
	// inotify is valid once files is set.
	inotify int
	files   map[int32]*watchedFile
	// closed has the watches of the files that were closed last, the oldest first.
	closed []int32
	// dirs are watched only because inotify merges equal events that follow each other. Each close
	// is then reported for the directory too, which keeps two closes of one file apart.
	dirs map[string]*watchedDir
}

type watchedFile struct {
	*trackedFile
	// dir is set, and fd is valid, until the file is known to be closed.
	fd  int
	dir *watchedDir
}

type watchedDir struct{ watch, users int }

// add counts a new description of a file in dir, which fd refers to.
func (w *writerWatch) add(f *trackedFile, fd int, dir string) {
	if w.files == nil {
		var err error
		if w.inotify, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
			f.unwatched = true
			return
		}
		w.files, w.dirs = map[int32]*watchedFile{}, map[string]*watchedDir{}
	}
	watch, err := unix.InotifyAddWatch(w.inotify, reopening(fd), unix.IN_CLOSE_WRITE)
	if known := w.files[int32(watch)]; err == nil && (known == nil || known.dir == nil) {
		var held int
		if held, err = unix.Open(reopening(fd), unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
			w.files[int32(watch)] = &watchedFile{trackedFile: f, fd: held, dir: w.watchDir(dir)}
		}
	}
	if err != nil {
		f.unwatched = true
		return
	}
	f.open++
}

func (w *writerWatch) watchDir(path string) *watchedDir {
	if w.dirs[path] == nil && len(w.dirs) >= max(len(w.files)-len(w.closed), 0)+maxIdleDirs {
		for path, dir := range w.dirs {
			if dir.users == 0 {
				_, _ = unix.InotifyRmWatch(w.inotify, uint32(dir.watch))
				delete(w.dirs, path)
			}
		}
	}
	if w.dirs[path] == nil {
		watch, _ := unix.InotifyAddWatch(w.inotify, path, unix.IN_CLOSE_WRITE) // without it, a close can go uncounted
		w.dirs[path] = &watchedDir{watch: watch}
	}
	w.dirs[path].users++
	return w.dirs[path]
}

// catchUp takes the final stamps of the files that have been closed.
func (w *writerWatch) catchUp() {
	if len(w.files) == 0 {
		return
	}
	// Somebody who writes just before a stamp is taken shows in the next reading.
	for _, watch := range w.read() {
		f := w.files[watch]
		f.restamp()
		unix.Close(f.fd)
		f.dir.users--
		f.dir = nil
		w.closed = append(w.closed, watch)
	}
	for ; len(w.closed) > maxClosed; w.closed = w.closed[1:] {
		if f := w.files[w.closed[0]]; f != nil && f.dir == nil {
			_, _ = unix.InotifyRmWatch(w.inotify, uint32(w.closed[0]))
			delete(w.files, w.closed[0])
		}
	}
}

// read counts the closes that have been reported, and returns the watches of the files that are open no more.
func (w *writerWatch) read() (closed []int32) {
	var buffer [4096]byte
	for {
		n, _ := unix.Read(w.inotify, buffer[:])
		for events := buffer[:max(n, 0)]; len(events) > 0; {
			word := binary.NativeEndian.Uint32
			watch, mask := int32(word(events)), word(events[4:])
			events = events[unix.SizeofInotifyEvent+word(events[12:]):]
			switch f := w.files[watch]; {
			case mask&unix.IN_Q_OVERFLOW != 0:
				for _, f := range w.files {
					f.unwatched = f.unwatched || f.dir != nil
				}
			case f == nil || mask&unix.IN_CLOSE_WRITE == 0:
			case f.open == 0 || f.dir == nil:
				f.shared = true
			default:
				f.open--
				if f.open == 0 {
					closed = append(closed, watch)
				}
			}
		}
		if n < len(buffer)-unix.SizeofInotifyEvent-unix.NAME_MAX-1 {
			return closed
		}
	}
}

// refresh takes the stamps of the files that are still open.
func (w *writerWatch) refresh() {
	for _, f := range w.files {
		if f.dir != nil {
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
func openForWriting() (files []fileID) {
	for _, pid := range commandProcesses() {
		links, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/fd/*") // the pattern is valid
		for _, link := range links {
			// The link's own mode says how the file is open.
			var own, file unix.Stat_t
			if unix.Lstat(link, &own) == nil && own.Mode&unix.S_IWUSR != 0 && unix.Stat(link, &file) == nil {
				files = append(files, idOf(stampOf(&file)))
			}
		}
	}
	return files
}
