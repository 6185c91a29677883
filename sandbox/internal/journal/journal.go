// Package journal is the record of what a session's confined commands did to a workspace during one call.
// It tells their changes from those that the user, or another session, made meanwhile. While a background command
// runs, a journal also has what the commands did since the end of the one before.
//
// A journal is a file of [Part] values. The runner starts it, and the sandbox adds the paths when the call ends
// or the runner dies. Each writer holds the file's lock, so a reader can wait for a sandbox that is still ending.
package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// writerWait is how long a reader waits for the last writer. One that takes longer is suspended.
	writerWait = 10 * time.Second
	writerPoll = 2 * time.Millisecond
)

// Stamp identifies a state of a path. The zero Stamp is a path that does not exist.
type Stamp struct {
	Device, Inode uint64
	Mode          uint32
	// Size and ModTime are zero for a directory, whose entries are paths of their own.
	Size, ModTime int64
}

// NewStamp returns the stamp of what a stat call describes. The time is in nanoseconds.
func NewStamp(device, inode uint64, mode uint32, size, modTime int64) Stamp {
	if mode&unix.S_IFMT == unix.S_IFDIR {
		size, modTime = 0, 0
	}
	return Stamp{Device: device, Inode: inode, Mode: mode, Size: size, ModTime: modTime}
}

// Scope says what a journal records.
type Scope struct {
	// Root is the workspace, and has no links.
	Root string
	// Began is when the reading of the baseline did. Of a path that has changed since, the content that a command finds is kept.
	Began time.Time
	// Hashes asks for [Entry.LeftHash].
	Hashes bool
}

// Entry is what the commands did to one path.
type Entry struct {
	// Found is the state that their changes started from. If somebody else changed the path between two
	// of theirs, it is what that change left, and Earlier has the state that the first started from.
	Found   Stamp
	Earlier *Entry
	// Content is that of Found, or a link's target, if HasContent. It is kept if the baseline may lack it.
	Content    []byte
	HasContent bool
	// Alias says that they had changed the file under another name.
	Alias bool
	// WasOpen says that they could already write the file when the journal began, and Open that they still can.
	WasOpen, Open bool
	// Left is the state after their last change. LeftHash is the SHA-256 of its content, or zero.
	Left     Stamp
	LeftHash [sha256.Size]byte
	// Shared says that Left may include what somebody else wrote, and Overwritten that somebody wrote the file afterwards.
	// Unwatched says that neither could be seen.
	Shared, Overwritten, Unwatched bool
	// OpenElsewhere says that somebody else has the file open for writing, and may have written it while they had it open.
	OpenElsewhere bool
}

// MayHaveChanged reports whether the commands may have done more than open the path.
func (e Entry) MayHaveChanged() bool {
	return e.Left != e.Found || e.Earlier != nil || e.WasOpen || e.Open || e.Unwatched
}

// Part is one addition to a journal.
type Part struct {
	// Boot names the start of the system. A journal is not synced, so it counts only until the next.
	Boot string
	// Opened says that a sandbox has taken up the journal, and Closed that it has added all its Entries.
	Opened, Closed bool
	// Carries says that what the commands do after this journal goes into the next.
	Carries bool
	// Entries are by path, relative to the workspace.
	Entries map[string]Entry
	// Skipped are the ignored directories that had many changes, not all of which Entries have.
	Skipped []string
	// Unobserved is a time from which something that the sandbox cannot see has worked for the call.
	Unobserved time.Time
}

// Append adds a part to a journal.
func Append(file *os.File, part Part) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(part); err != nil {
		return err
	}
	_, err := file.Write(data.Bytes())
	return err
}

var boot = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // only Linux has journals
	return "boot " + string(id)
})

// Create starts a journal. The lock is held until every copy of the descriptor is closed.
func Create(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX), Append(file, Part{Boot: boot()})); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Record is a whole journal.
type Record struct {
	Entries map[string]Entry
	Skipped []string
	Carries bool
	// Unobserved is the time from which a change may be the call's although Entries lack it. It is zero if none can be.
	Unobserved time.Time
}

// Read returns the journal at path. One that is missing or incomplete has observed nothing.
func Read(path string) Record {
	unknown := Record{Unobserved: time.Unix(0, 0)}
	file, err := os.Open(path)
	if err != nil {
		return unknown
	}
	defer file.Close()
	for deadline := time.Now().Add(writerWait); unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil; time.Sleep(writerPoll) {
		if time.Now().After(deadline) {
			return unknown
		}
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return unknown
	}
	var record Record
	var sameBoot bool
	var opened, closed int
	for rest := bytes.NewReader(data); rest.Len() > 0; {
		var part Part
		if gob.NewDecoder(rest).Decode(&part) != nil {
			return unknown
		}
		sameBoot = sameBoot || part.Boot == boot()
		if part.Opened {
			opened++
		}
		if part.Closed {
			closed++
			record.Entries, record.Skipped, record.Carries = part.Entries, part.Skipped, part.Carries
		}
		if record.Unobserved.IsZero() {
			record.Unobserved = part.Unobserved
		}
	}
	if !sameBoot || opened != closed || opened > 1 {
		return unknown
	}
	return record
}
