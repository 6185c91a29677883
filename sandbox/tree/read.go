package tree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spool-runtime/spool/events"
)

const (
	// readAttempts is how often a file that changes while it is read is tried.
	readAttempts = 3
	// maxReaders bounds memory, since each reader holds a whole file.
	maxReaders = 4
	batchSize  = 32
	chunkSize  = 1 << 20
)

// unread is a file whose hash is not yet known.
type unread struct {
	dir  string
	node *node
	// keep is the size up to which its content is kept.
	keep int64
}

// contentSink takes content, which is valid only during the call.
type contentSink func(hash events.Hash, data []byte) error

// keepAtMost leaves the largest unread files to be hashed only, so that the rest fit in budget.
func (s *scan) keepAtMost(budget int64) {
	slices.SortStableFunc(s.unread, func(a, b unread) int { return cmp.Compare(a.node.stamp.size, b.node.stamp.size) })
	var total int64
	for i, file := range s.unread {
		if size := file.node.stamp.size; size <= file.keep {
			total += size
			if total > budget {
				s.unread[i].keep = 0
			}
		}
	}
}

// readAll completes the nodes of the unread files.
func (s *scan) readAll(keep contentSink) error {
	slices.SortFunc(s.unread, func(a, b unread) int { return cmp.Compare(a.dir, b.dir) })
	var batches [][]unread
	for rest := s.unread; len(rest) > 0; {
		n := 1
		for n < min(len(rest), batchSize) && rest[n].dir == rest[0].dir {
			n++
		}
		batches, rest = append(batches, rest[:n]), rest[n:]
	}
	var next atomic.Int64
	var readers sync.WaitGroup
	for range min(len(batches), runtime.GOMAXPROCS(0), maxReaders) {
		readers.Go(func() {
			r := reader{scan: s, keep: keep}
			for i := next.Add(1); i <= int64(len(batches)) && s.ctx.Err() == nil; i = next.Add(1) {
				r.readBatch(batches[i-1])
			}
		})
	}
	readers.Wait()
	return context.Cause(s.ctx)
}

// unreadable records why the path of n could not be read.
func (s *scan) unreadable(n *node, err error) {
	s.failIfExhausted(err)
	n.kind, n.settled = kindOther, false
	if errors.Is(err, fs.ErrNotExist) {
		n.kind = kindGone
	}
}

type reader struct {
	*scan
	keep   contentSink
	buffer []byte
}

// readBatch reads files of one directory.
func (r *reader) readBatch(files []unread) {
	dir, err := r.top.descend(files[0].dir)
	if err != nil {
		for _, file := range files {
			r.unreadable(file.node, err)
		}
		return
	}
	defer dir.close()
	for _, file := range files {
		if err := r.readFile(dir, file); err != nil {
			r.unreadable(file.node, err)
		}
	}
}

// readFile takes the hash, the size and the kept content from the same bytes,
// so they agree even if the file never holds still.
func (r *reader) readFile(dir descriptor, file unread) error {
	n := file.node
	for attempt := 1; ; attempt++ {
		now := time.Now()
		fd, before, err := dir.openRegular(n.name)
		if err != nil {
			return err
		}
		kept := before.size <= file.keep
		var size int64
		if kept {
			n.hash, size, err = r.load(fd, before.size)
		} else {
			n.hash, size, err = r.digest(fd, before.size)
		}
		after, statErr := fd.stat()
		fd.close()
		if err := cmp.Or(err, statErr); err != nil {
			return err
		}
		steady := after == before && size == before.size
		if !steady && kept && attempt < readAttempts {
			continue
		}
		n.stamp, n.settled = before, steady && before.settledAt(now, r.isLocal(before))
		n.stamp.size = size
		if kept && size > 0 {
			if err := r.keep(n.hash, r.buffer[:size]); err != nil {
				r.fail(err)
			}
		}
		return nil
	}
}

// load reads up to size bytes into the buffer.
func (r *reader) load(fd descriptor, size int64) (events.Hash, int64, error) {
	r.buffer = slices.Grow(r.buffer[:0], int(size))[:size]
	n, err := io.ReadFull(fd, r.buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	r.read.Add(int64(n))
	return events.Sum(r.buffer[:n]), int64(n), err
}

// digest hashes up to size bytes without holding them.
func (r *reader) digest(fd descriptor, size int64) (events.Hash, int64, error) {
	r.buffer = slices.Grow(r.buffer[:0], chunkSize)[:chunkSize]
	hash := sha256.New()
	var total int64
	for total < size && r.ctx.Err() == nil {
		n, err := fd.Read(r.buffer[:min(chunkSize, size-total)])
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return events.Hash{}, 0, err
		}
		hash.Write(r.buffer[:n])
		total += int64(n)
		r.read.Add(int64(n))
	}
	return events.Hash(hash.Sum(nil)), total, nil
}
