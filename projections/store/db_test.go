package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/sync/errgroup"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// path returns the one Pebble directory.
func (w *world) path() string {
	locks, _ := filepath.Glob(filepath.Join(w.dir, "*.lock"))
	if len(locks) != 1 {
		w.Fatalf("found the locks %v", locks)
	}
	return strings.TrimSuffix(locks[0], ".lock")
}

func TestDeletedDirectory(t *testing.T) {
	w := newWorld(t, 4)
	w.grow(100, ids...)
	w.verify()
	check(t, os.RemoveAll(w.dir))
	w.verify()
}

func TestRowsAreKeptUntilARebuild(t *testing.T) {
	w := newWorld(t, 1)
	w.grow(30, "s")
	db := w.open()
	check(t, errors.Join(db.db.Delete(messages.row("s", 0), pebble.NoSync), db.Close()))
	w.grow(5, "s")
	if w.compare(Options{}, w.plainFold()) == nil {
		t.Error("an ordinary Open read the whole log again")
	}
	check(t, w.compare(Options{Rebuild: true}, w.plainFold()))
}

func TestUnreadableRowsAreRebuilt(t *testing.T) {
	w := newWorld(t, 1)
	w.grow(60, "s")
	for _, key := range [][]byte{cursors.row("", 0), summaries.key("s"), folds.key("s"), messages.row("s", 0), receipts.row("s", 0)} {
		db := w.open()
		check(t, errors.Join(db.db.Set(key, []byte("garbage"), pebble.NoSync), db.Close()))
		w.verify()
	}
}

func TestLong_EachFileSpoiltInTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	// Each opening leaves a table behind.
	for round := range 3 {
		w.grow(30, ids[2*round:2*round+2]...)
		w.verify()
	}
	want, sound, name := w.plainFold(), w.dir, filepath.Base(w.path())
	files, err := os.ReadDir(w.path())
	check(t, err)
	rewrite := func(change func([]byte) []byte) func(string) error {
		return func(path string) error {
			data, err := os.ReadFile(path)
			if err != nil || len(data) == 0 {
				return err
			}
			return os.WriteFile(path, change(data), 0o600)
		}
	}
	flip := func(percent int) func(string) error {
		return rewrite(func(data []byte) []byte { data[len(data)*percent/100] ^= 0x55; return data })
	}
	for how, spoil := range map[string]func(string) error{
		"deleted":       os.Remove,
		"emptied":       rewrite(func([]byte) []byte { return nil }),
		"cut short":     rewrite(func(data []byte) []byte { return data[:len(data)*9/10] }),
		"overwritten":   rewrite(func(data []byte) []byte { return bytes.Repeat([]byte("x"), len(data)) }),
		"flipped early": flip(5), "flipped midway": flip(50), "flipped late": flip(95),
	} {
		for _, file := range files {
			w.dir = t.TempDir()
			check(t, os.CopyFS(w.dir, os.DirFS(sound)))
			check(t, spoil(filepath.Join(w.dir, name, file.Name())))
			if err := w.compare(Options{}, want); err != nil {
				t.Errorf("%s %s: %v", file.Name(), how, err)
			}
		}
	}
}

// A restored log keeps the store's id, and uses its positions again for other commits.
func TestLogRestoredFromABackup(t *testing.T) {
	for _, commits := range []int{10, 20, 30} {
		t.Run(fmt.Sprint(commits), func(t *testing.T) {
			w := newWorld(t, 1)
			w.grow(20, "lost", "s")
			w.verify()
			log, err := w.js.Stream(t.Context(), "SPOOL_LOG_0")
			check(t, err)
			check(t, w.js.DeleteStream(t.Context(), "SPOOL_LOG_0"))
			_, err = w.js.CreateStream(t.Context(), log.CachedInfo().Config)
			check(t, err)
			w = w.in(stream.Options{})
			w.grow(commits, "s")
			w.verify()
		})
	}
}

func TestConcurrentOpensSeeWhatWasAcknowledged(t *testing.T) {
	w := newWorld(t, 2)
	var all errgroup.Group
	for _, id := range ids {
		log := w.author(id).log
		all.Go(func() error {
			for n := range 4 {
				err := log.Append(t.Context(), "writer", 1, []events.Event{{Time: w.clock, Data: events.UserMessage{Text: "hello"}}})
				if err != nil {
					return err
				}
				db, err := Open(t.Context(), w.dir, w.log, Options{Rebuild: n == 2 && id == "a"})
				if err != nil {
					return err
				}
				messages, err := db.Messages(id)
				if err = errors.Join(err, db.Close()); err != nil || len(messages) != n+1 {
					return errors.Join(err, fmt.Errorf("session %s has %d messages after %d", id, len(messages), n+1))
				}
			}
			return nil
		})
	}
	check(t, all.Wait())
	w.verify()
}

func TestAHolderThatNeverLetsGo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.grow(20, "s")
	defer w.open().Close()
	w.grow(20, "s")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Open(ctx, w.dir, w.log, Options{Rebuild: true}); err == nil || !strings.Contains(err.Error(), "cannot lock") {
		t.Errorf("a rebuild gave %v", err)
	}
	w.verify()
}

func TestFailedOpenLetsGo(t *testing.T) {
	w := newWorld(t, 1)
	w.grow(5, "s")
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, nil, 0o600))
	if _, err := Open(t.Context(), file, w.log, Options{}); err == nil || !strings.Contains(err.Error(), "choose a data directory") {
		t.Errorf("a file as the directory gave %v", err)
	}
	conn := w.js.Conn()
	conn.Close()
	for range 2 { // a rebuild never goes on without the lock
		if _, err := Open(t.Context(), w.dir, w.log, Options{Rebuild: true}); err == nil || !strings.Contains(err.Error(), "connection closed") {
			t.Errorf("a closed connection gave %v", err)
		}
	}
}
