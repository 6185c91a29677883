package confine

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// trackedDir plays the supervisor. It holds the tracker's lock, so no event is read before the tracker asks for it.
type trackedDir struct {
	*testing.T
	tracker *tracker
	root    string
}

func (d trackedDir) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d trackedDir) entry(name string) entry {
	path := filepath.Join(d.root, name)
	return entry{dir: unix.AT_FDCWD, name: path, path: path}
}

func (d trackedDir) userOpens(name string) *os.File {
	file, err := os.OpenFile(d.entry(name).path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	d.check(err)
	d.Cleanup(func() { file.Close() })
	return file
}

func (d trackedDir) commandOpens(name string) *os.File {
	e := d.entry(name)
	d.tracker.before(e, false)
	file := d.userOpens(name)
	d.tracker.after(e)
	d.tracker.opened(int(file.Fd()), e.parent())
	return file
}

func (d trackedDir) write(file *os.File) *os.File {
	_, err := file.WriteString("text")
	d.check(err)
	return file
}

func (d trackedDir) mkdir(name string) { d.check(os.MkdirAll(d.entry(name).path, 0o700)) }

// saveWhileOpen gives two closes with no write between them.
func (d trackedDir) saveWhileOpen(commands *os.File, name string) {
	d.write(d.userOpens(name)).Close()
	commands.Close()
}

func TestTheTrackerNoticesOtherWriters(t *testing.T) {
	type writers struct{ Shared, Overwritten bool }
	for name, test := range map[string]struct {
		act  func(trackedDir)
		want writers
	}{
		"none": {func(d trackedDir) {
			first, second := d.commandOpens("a/d/f"), d.commandOpens("a/d/f")
			d.write(first).Close()
			second.Close()
		}, writers{}},
		"none, with a truncation by the supervisor": {func(d trackedDir) {
			d.write(d.commandOpens("a/d/f")).Close()
			e := d.entry("a/d/f")
			d.tracker.before(e, false)
			d.check(os.Truncate(e.path, 1))
			d.tracker.after(e)
		}, writers{}},
		"one that keeps the file open": {func(d trackedDir) {
			d.write(d.commandOpens("a/d/f")).Close()
			d.write(d.userOpens("a/d/f"))
		}, writers{Shared: true}},
		"one after the stamp is taken": {func(d trackedDir) {
			d.write(d.commandOpens("a/d/f")).Close()
			d.tracker.writers.catchUp()
			d.write(d.userOpens("a/d/f")).Close()
		}, writers{Overwritten: true}},
		"in a directory that was made again": {func(d trackedDir) {
			d.commandOpens("a/d/old").Close()
			d.check(os.RemoveAll(d.entry("a/d").path))
			d.mkdir("a/d")
			d.saveWhileOpen(d.commandOpens("a/d/f"), "a/d/f")
		}, writers{Shared: true}},
		"below a directory that was moved away": {func(d trackedDir) {
			d.commandOpens("a/d/old").Close()
			d.check(os.Rename(d.entry("a").path, d.entry("b").path))
			d.mkdir("a/d")
			d.saveWhileOpen(d.commandOpens("a/d/f"), "a/d/f")
		}, writers{Shared: true}},
		"in a directory that the open file was moved to": {func(d trackedDir) {
			file := d.commandOpens("f")
			from, to := d.entry("f"), d.entry("a/d/f")
			d.tracker.before(to, false)
			d.check(os.Rename(from.path, to.path))
			d.tracker.after(to)
			d.saveWhileOpen(file, "a/d/f")
		}, writers{Shared: true}},
	} {
		t.Run(name, func(t *testing.T) {
			d := trackedDir{t, newTracker(), t.TempDir()}
			d.tracker.Lock()
			defer d.tracker.Unlock()
			d.mkdir("a/d")
			test.act(d)
			d.tracker.writers.catchUp()
			got := d.tracker.paths[d.entry("a/d/f").path].entry()
			if got.Open || got.Unwatched {
				t.Fatalf("the closes were not counted: %+v", got)
			}
			if diff := cmp.Diff(test.want, writers{got.Shared, got.Overwritten}); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
