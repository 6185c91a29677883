package tree

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/sandbox/internal/journal"
)

// Journal returns the file in which a sandbox can record what a call's commands change. Without it,
// [Tree.Since] cannot tell their changes from anybody else's, and marks them all as unverified.
func (t *Tree) Journal(baseline string) string { return t.cache.path(journalsDir, baseline) }

// attribution sorts the differences between two states into the call's and somebody else's.
type attribution struct {
	*scan
	before, after *node
	record        journal.Record
	// keep takes content that neither state has.
	keep keeper
	// began is when the baseline was saved, if that is known. died is when the call's runner did, or zero if it lives.
	began, died    time.Time
	contested, kin bool
	// covered has the nodes of before, by identity, and written the files that the call's commands left.
	covered func() map[identity]*node
	written map[journal.Stamp]bool
}

// attribute returns the changes that are, or may be, a call's.
func (s *scan) attribute(baseline string, record journal.Record, before, after *node, keep keeper) []events.Change {
	t, changes := s.Tree, compare(before, after)
	if t.opts.Private {
		return changes
	}
	a := attribution{scan: s, before: before, after: after, record: record, keep: keep, written: map[journal.Stamp]bool{}}
	file := t.cache.path(baselinesDir, baseline)
	if info, err := os.Stat(file); err == nil && !strings.HasPrefix(baseline, t.id) {
		a.died = info.ModTime().Add(pulseSlack)
	}
	a.began = born(file)
	a.contested, a.kin = t.contested(baseline)
	a.covered = sync.OnceValue(func() map[identity]*node {
		all := map[identity]*node{}
		before.each("", func(_ string, n *node) { all[n.stamp.identity] = n })
		return all
	})
	byPath := map[string]events.Change{}
	for _, change := range changes {
		byPath[string(change.Path)] = change
	}
	for path, entry := range record.Entries {
		a.written[entry.Left] = entry.Left.Mode&unix.S_IFMT == unix.S_IFREG && !entry.Shared
		// Somebody may have made a file that a command then removed, which neither state shows.
		if _, differs := byPath[path]; !differs && a.covers(path) {
			image := after.at(path).image()
			byPath[path] = events.Change{Path: events.Path(path), Before: image, After: image}
		}
	}
	changes = changes[:0]
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if change, isCalls := a.judge(byPath[path]); isCalls && change.Before != change.After {
			changes = append(changes, change)
		}
	}
	return changes
}

// covers reports whether both scans would have recorded a path.
func (a *attribution) covers(path string) bool {
	if a.before.hides(path) || a.after.hides(path) {
		return false
	}
	if a.before.at(path) != nil || a.after.at(path) != nil {
		return true
	}
	found := a.record.Entries[path].Found
	return found != journal.Stamp{} && ignoredPart(a.root, path, found.Mode&unix.S_IFMT == unix.S_IFDIR) == ""
}

func (a *attribution) judge(change events.Change) (_ events.Change, isCalls bool) {
	path := string(change.Path)
	now := a.after.at(path)
	entry, journaled := a.record.Entries[path]
	if journaled {
		change.Before, change.Doubt = a.found(path, entry)
	}
	switch {
	case journaled && entry.Unwatched:
		change.Unverified = true
	case journaled && entry.Left == now.journalStamp() && !entry.Shared:
	case !journaled && a.written[now.journalStamp()] && a.before.at(path) != nil && a.before.at(path).stamp.identity == now.stamp.identity:
		// The file was written through another of its hard links.
	case a.mayBeUnobserved(path):
		change.Unverified, change.Contested, change.Kin = true, a.contested, a.kin
		if !a.died.IsZero() && now.isLeaf() && now.stamp.ctime > a.died.UnixNano() {
			change.Doubt = events.CodeExternalModified
		}
	case journaled:
		// Somebody else changed it after the command did.
		change.Doubt, change.Kin = events.CodeExternalModified, a.kin
	default:
		return change, false
	}
	if now.isLeaf() && a.cameFromUncovered(path, now) {
		change.Doubt = cmp.Or(change.Doubt, events.CodeNotRestorable)
	}
	return change, true
}

// found returns the state in which the commands found a path. Somebody may have changed it since the baseline.
func (a *attribution) found(path string, entry journal.Entry) (events.Image, events.Code) {
	old, found := a.before.at(path), entry.Found
	mode := found.Mode & 0o7777
	switch format := found.Mode & unix.S_IFMT; {
	case entry.Earlier, found == old.journalStamp() && !entry.HasContent:
		return old.image(), ""
	case found == journal.Stamp{}:
		return events.Image{}, ""
	case format == unix.S_IFDIR:
		return events.Image{Kind: events.ImageDir, Mode: mode}, ""
	case format == unix.S_IFLNK && entry.HasContent:
		return events.Image{Kind: events.ImageLink, Target: events.Text(entry.Content)}, ""
	case entry.HasContent:
		image := events.Image{Kind: events.ImageFile, Mode: mode, Hash: events.Sum(entry.Content), Size: int64(len(entry.Content))}
		if image.Size > 0 && image.Size <= a.opts.KeptSize {
			_ = a.keep(image.Hash, entry.Content) // a rewind reports content that is missing
		}
		return image, ""
	}
	// It may have been moved here with its directory.
	if moved := a.covered()[identity{found.Device, found.Inode}]; moved.journalStamp() == found {
		return moved.image(), ""
	}
	return events.Image{Kind: events.ImageOther}, events.CodeNotRestorable
}

// mayBeUnobserved reports whether a path has changed where the journal did not look, or since something outside the sandbox began to work for the call.
func (a *attribution) mayBeUnobserved(path string) bool {
	if slices.ContainsFunc(a.record.Skipped, func(dir string) bool { return strings.HasPrefix(path, dir+"/") }) {
		return true
	}
	if a.record.Unobserved.IsZero() {
		return false
	}
	// A removal shows in the time of the nearest directory that is left.
	n := a.after.at(path)
	for n == nil {
		path, _ = split(path)
		n = a.after.at(path)
	}
	return !n.stamp.settledAt(a.record.Unobserved, a.isLocal(n.stamp))
}

// cameFromUncovered reports whether a file was moved here from a place where no rewind would put it back.
func (a *attribution) cameFromUncovered(path string, now *node) bool {
	birth := born(filepath.Join(a.root, path))
	if birth.IsZero() || !birth.Before(a.began) {
		return false
	}
	old := a.covered()[now.stamp.identity]
	return old == nil || old.kind == kindHidden
}
