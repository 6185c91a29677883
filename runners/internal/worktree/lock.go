package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const lockPoll = 5 * time.Millisecond

// lock takes a directory's own lock, which leaves no file behind.
func lock(ctx context.Context, dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for err == nil {
		err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
			time.Sleep(lockPoll)
			err = ctx.Err()
		}
	}
	_ = file.Close()
	return nil, fmt.Errorf("lock %s: %w", dir, err)
}

// unlock does not rely on closing, since something that git started may still have the descriptor.
func unlock(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	_ = file.Close()
}

// makeAndLock locks a directory that whoever holds the lock may remove.
func makeAndLock(ctx context.Context, dir string) (*os.File, error) {
	for ctx.Err() == nil {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		file, err := lock(ctx, dir)
		if unlessAbsent(err) != nil {
			return nil, err
		}
		if err == nil {
			if held, err := file.Stat(); err == nil && isAt(held, dir) {
				return file, nil
			}
			unlock(file)
		}
	}
	return nil, ctx.Err()
}

func isAt(info os.FileInfo, path string) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(info, other)
}
