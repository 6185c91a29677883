package confine

import (
	"maps"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/sandbox/internal/journal"
)

// maxHashed bounds the content that is hashed for one journal.
const maxHashed = 128 << 20

// begin starts on a journal. It takes over what the commands have done since the last one, if that one said so.
func (t *tracker) begin(file *os.File, scope journal.Scope) {
	t.Lock()
	defer t.Unlock()
	t.writers.catchUp()
	if t.journal != nil {
		t.journal.Close()
	}
	if !t.carries || scope.Root != t.scope.Root {
		t.forget()
	}
	t.journal, t.scope, t.writers.hashBudget = file, scope, 0
	if scope.Hashes {
		t.writers.hashBudget = maxHashed
	}
	for path, p := range t.paths {
		if !p.WasOpen || p.file == nil {
			continue
		}
		// What a command writes to a file that has lost its name changes no path.
		if now, _ := look(entryAt(path)); idOf(now) != idOf(p.file.stamp) {
			delete(t.paths, path)
		}
	}
}

// end completes the journal, if there is one. With carry, what the commands do from now on goes into the next. The caller holds the lock.
func (t *tracker) end(carry bool) error {
	if t.journal == nil {
		return nil
	}
	file := t.journal
	defer file.Close()
	t.writers.catchUp()
	t.writers.refresh()
	t.findOtherWriters()
	part := journal.Part{Closed: !t.overflow, Carries: carry, Entries: make(map[string]journal.Entry, len(t.paths))}
	for _, dir := range t.skipped {
		part.Skipped = append(part.Skipped, strings.TrimPrefix(dir, t.scope.Root+"/"))
	}
	for path, p := range t.paths {
		rel, inside := strings.CutPrefix(path, t.scope.Root+"/")
		if e := p.entry(); inside && !t.skips(path) && e.MayHaveChanged() {
			part.Entries[rel] = e
		}
	}
	t.forget()
	t.journal, t.carries = nil, carry
	return journal.Append(file, part)
}

// entry returns what the journal says of the path.
func (p *trackedPath) entry() journal.Entry {
	e := p.Entry
	if f := p.file; f != nil {
		e.Left, e.LeftHash, e.Open = f.stamp, f.hash, f.open > 0
		e.Shared, e.Overwritten, e.Unwatched = f.shared, f.overwritten, f.unwatched
	}
	return e
}

// findOtherWriters looks for the files that count as closed and are not.
func (t *tracker) findOtherWriters() {
	if len(t.files) == 0 {
		return
	}
	// A file that a background command still has open was closed by somebody else.
	for id := range openForWriting() {
		if f := t.files[id]; f != nil && f.open == 0 && !f.unwatched {
			f.shared = true
		}
	}
	// Somebody who still has one open may have written it while a command had it open too.
	for path, p := range t.paths {
		f := p.file
		if f == nil || f.open > 0 || f.stamp.Mode&unix.S_IFMT != unix.S_IFREG || t.skips(path) {
			continue
		}
		// Of the new files, only the latest are worth the time.
		if f.watched == nil && idOf(f.stamp) != idOf(p.Found) {
			continue
		}
		if now, _ := look(entryAt(path)); f.is(now) && now != p.Found {
			p.OpenElsewhere, _ = hasWriter(entryAt(path)) // not every file system has leases
		}
	}
}

// forget drops what the commands have done so far, and keeps the paths that they can still write or that a reviewer needs.
func (t *tracker) forget() {
	t.copied, t.overflow, t.skipped = 0, false, nil
	maps.DeleteFunc(t.files, func(_ fileID, f *trackedFile) bool { return f.open == 0 })
	for path, p := range t.paths {
		switch {
		case p.file != nil && p.file.open > 0:
			p.Entry = journal.Entry{Found: p.file.stamp, WasOpen: true}
		case !p.lasting:
			delete(t.paths, path)
		case p.file == nil:
			p.Entry = journal.Entry{}
		default:
			p.Entry = journal.Entry{Found: p.file.stamp}
		}
	}
}

func entryAt(path string) entry { return entry{dir: unix.AT_FDCWD, name: path} }
