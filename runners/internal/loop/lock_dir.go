package loop

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/spool-runtime/spool/events"
)

// forgetAfter is how long a dead runner's file is kept. Without it, that
// runner's sessions are still taken over, after the usual silence.
const forgetAfter = 30 * 24 * time.Hour

// lockDir is a directory in which each live runner holds the lock on a file of its
// own. A file whose lock is free proves that its runner is dead, so that nobody
// has to wait for it. The empty directory proves nothing.
type lockDir string

func (r lockDir) path(id events.RunnerID) string { return filepath.Join(string(r), string(id)+".lock") }

// register enters a runner. Signing off with keep leaves the proof of its end behind.
func (r lockDir) register(id events.RunnerID) (signOff func(keep bool), err error) {
	if r == "" {
		return func(bool) {}, nil
	}
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return nil, err
	}
	r.forget()
	lock := flock.New(r.path(id))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return func(keep bool) {
		if !keep {
			_ = os.Remove(lock.Path()) // or forget will
		}
		lock.Close()
	}, nil
}

func (r lockDir) dead(id events.RunnerID) bool {
	return r != "" && filepath.Dir(r.path(id)) == filepath.Clean(string(r)) && free(r.path(id))
}

// free takes a shared lock, so that two askers do not take each other for the runner.
func free(path string) bool {
	probe := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	got, err := probe.TryRLock()
	return got && err == nil
}

func (r lockDir) forget() {
	entries, _ := os.ReadDir(string(r)) // tidying is optional
	for _, entry := range entries {
		path := filepath.Join(string(r), entry.Name())
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > forgetAfter && free(path) {
			_ = os.Remove(path)
		}
	}
}

// AnyAlive reports whether one of the runners that share a lock directory is alive.
func AnyAlive(lockDir string) bool {
	entries, _ := os.ReadDir(lockDir) // no runner has run here
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return !free(filepath.Join(lockDir, entry.Name())) })
}
