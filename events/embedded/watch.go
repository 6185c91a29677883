package embedded

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spool-runtime/spool/events/internal/blockfile"
)

// writeWatch lets a block be verified just before the server cuts it.
//
// nats-server cuts a block when it loads one that it cannot index, and often logs nothing. To cut it,
// it must open the file for writing. Linux makes such an open wait while a process has a read lease on the
// file, and sends that process SIGIO. So the host has a lease on each block that is not open for writing.
// Readers, such as a backup program, never wait. Of the other blocks, it can only notice that one has shrunk.
type writeWatch struct {
	dir string
	// beforeWrite is called while the writer waits. It may read and replace the file, but not write to it.
	beforeWrite func(blockfile.Block)
	// afterCut is called when a block has shrunk.
	afterCut func()
	// leased and seen belong to the goroutine that runs the watch. seen has each block as it was at the last look.
	leased map[blockfile.Block]*os.File
	seen   map[blockfile.Block]fs.FileInfo
	// limit leaves most file descriptors to the rest of the process.
	limit int

	signals    chan os.Signal
	stop, done chan struct{}
}

// takeLease is replaced by tests that stand for a system with no leases.
var takeLease = takeReadLease

// watchWrites also returns the blocks that it cannot watch: all of them, on a system with no leases.
func watchWrites(dir string, beforeWrite func(blockfile.Block), afterCut func()) (_ *writeWatch, unwatched []blockfile.Block) {
	var files syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // with no answer, no block is watched
	w := &writeWatch{
		dir: dir, beforeWrite: beforeWrite, afterCut: afterCut,
		leased: map[blockfile.Block]*os.File{}, limit: int(min(files.Cur/4, 1<<20)),
		signals: make(chan os.Signal, 1), stop: make(chan struct{}), done: make(chan struct{}),
	}
	signal.Notify(w.signals, syscall.SIGIO)
	w.compareSizes()
	unwatched = w.leaseAll()
	go w.run()
	return w, unwatched
}

func (w *writeWatch) run() {
	defer close(w.done)
	renewal := time.NewTicker(verifyInterval)
	defer renewal.Stop()
	for {
		select {
		case <-w.stop:
			return
		case <-renewal.C:
			w.compareSizes()
			w.releaseRemoved()
			w.leaseAll()
		case <-w.signals:
		}
		// The signal does not say which file it is for.
		for block, file := range w.leased {
			if writerWaits(file) {
				w.beforeWrite(block)
				w.release(block)
			}
		}
	}
}

// compareSizes relies on the server making a new file whenever it compacts a block.
func (w *writeWatch) compareSizes() {
	blocks, _ := listBlocks(w.dir) // the next look tries again
	now := map[blockfile.Block]fs.FileInfo{}
	for _, block := range blocks {
		info, err := os.Stat(block.Path)
		if err != nil {
			continue
		}
		if before := w.seen[block]; before != nil && os.SameFile(before, info) && info.Size() < before.Size() {
			w.afterCut()
		}
		now[block] = info
	}
	w.seen = now
}

// leaseAll returns the blocks that are left with no lease.
func (w *writeWatch) leaseAll() (left []blockfile.Block) {
	blocks, _ := listBlocks(w.dir) // a start reports that when it lists them itself
	for _, block := range blocks {
		if w.leased[block] == nil && w.lease(block) != nil {
			left = append(left, block)
		}
	}
	return left
}

func (w *writeWatch) lease(block blockfile.Block) error {
	if len(w.leased) >= w.limit {
		return syscall.EMFILE
	}
	file, err := os.Open(block.Path)
	if err != nil {
		return err
	}
	if err := takeLease(file); err != nil {
		return errors.Join(err, file.Close())
	}
	w.leased[block] = file
	return nil
}

// releaseRemoved closes the files that the server has deleted or replaced, which frees their space.
func (w *writeWatch) releaseRemoved() {
	for block, file := range w.leased {
		held, heldErr := file.Stat()
		named, namedErr := os.Stat(block.Path)
		if heldErr != nil || namedErr != nil || !os.SameFile(held, named) {
			w.release(block)
		}
	}
}

func (w *writeWatch) release(block blockfile.Block) {
	// Closing alone would keep the lease for as long as a child process has a copy of the descriptor.
	dropLease(w.leased[block])
	w.leased[block].Close()
	delete(w.leased, block)
}

func (w *writeWatch) close() {
	close(w.stop)
	<-w.done
	w.compareSizes()
	for block := range w.leased {
		w.release(block)
	}
	signal.Stop(w.signals)
}
