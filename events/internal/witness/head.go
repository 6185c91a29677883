package witness

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// progress is how much of the journal [Journal.Head] has read.
type progress struct {
	summary Summary
	// compacted is the file of older entries as it was read, or nil if there was none.
	compacted fs.FileInfo
	// offset is the start of the last line that was read of the newer entries. That line may not have been whole.
	offset int64
}

// Head returns the newest entry that any process has noted for a log or a register, or the zero entry.
// It reads only what has been added since the last call.
func (j *Journal) Head(subject string) (head Entry, err error) {
	err = j.withLock(syscall.LOCK_SH, func() error {
		if err := j.readCompacted(); err != nil {
			return err
		}
		if err := j.readNewer(); err != nil {
			return err
		}
		head = j.read.summary.Heads[subject]
		return nil
	})
	return head, err
}

// readCompacted starts over if the journal has been compacted since the last call.
func (j *Journal) readCompacted() error {
	info, err := os.Stat(j.compacted)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if last := j.read.compacted; last != nil && os.SameFile(info, last) && info.ModTime().Equal(last.ModTime()) {
		return nil
	}
	data, err := os.ReadFile(j.compacted)
	if err != nil {
		return err
	}
	j.read = progress{summary: NewSummary(), compacted: info}
	j.read.summary.addLines(data)
	return nil
}

func (j *Journal) readNewer() error {
	data := make([]byte, max(j.Size()-j.read.offset, 0))
	n, err := j.file.ReadAt(data, j.read.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	j.read.summary.addLines(data[:n])
	j.read.offset += int64(max(bytes.LastIndexByte(data[:n], '\n'), 0))
	return nil
}
