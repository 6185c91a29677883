package patch

import (
	"strings"
	"unicode/utf8"

	"github.com/spool-runtime/spool/events"
)

const (
	maxFiles      = 16
	maxSourceSize = 128 << 10
	maxCharacters = 24_000
	// maxTries bounds the files that are read, since it takes reading one to learn that it is binary.
	maxTries = 4 * maxFiles
)

// Summary sums up changes for a receipt. It returns nil if no file or link changed.
//
// Files that are binary, too large, not kept, unreadable or past the limit on files are counted as omitted.
// Truncated is set when a listed file's patch does not fit; its counts of lines are still those of the whole.
func Summary(changes []events.Change, content Content) *events.Diff {
	diff := &events.Diff{Files: []events.FileDiff{}}
	room, tries := maxCharacters, 0
	for _, change := range changes {
		change = withoutDirs(change)
		if change.Before.Same(change.After) {
			continue
		}
		if len(diff.Files) == maxFiles || tries == maxTries || !kept(change) ||
			max(change.Before.Size, change.After.Size) > maxSourceSize {
			diff.Omitted++
			continue
		}
		tries++
		file, ok := draw(change, content)
		if !ok {
			diff.Omitted++
			continue
		}
		shown := fit(string(file.Patch), room)
		room -= utf8.RuneCountInString(shown)
		diff.Truncated = diff.Truncated || len(shown) < len(file.Patch)
		file.Patch = events.Text(shown)
		diff.Files = append(diff.Files, file)
	}
	if len(diff.Files) == 0 && diff.Omitted == 0 {
		return nil
	}
	return diff
}

func draw(change events.Change, content Content) (file events.FileDiff, ok bool) {
	// Failing to draw must never change the outcome of a call.
	defer func() {
		if recover() != nil {
			ok = false
		}
	}()
	var sources [2][]byte
	for i, image := range []events.FileState{change.Before, change.After} {
		data, err := content.read(image)
		if err != nil || len(data) > maxSourceSize || isBinary(data) {
			return file, false
		}
		sources[i] = data
	}
	text, added, removed := hunks(sources[0], sources[1])
	file = events.FileDiff{Path: change.Path, Kind: events.DiffEdit, Added: added, Removed: removed, Patch: events.Text(text)}
	switch {
	case change.Before.IsZero():
		file.Kind = events.DiffCreate
	case change.After.IsZero():
		file.Kind = events.DiffDelete
	}
	return file, true
}

// fit returns the whole lines at the start of a patch that fit in room characters, less a hunk's header with
// nothing under it.
func fit(patch string, room int) string {
	var at, end int
	for line := range strings.Lines(patch) {
		room -= utf8.RuneCountInString(line)
		if room < 0 {
			break
		}
		at += len(line)
		if line[0] != '@' {
			end = at
		}
	}
	// A copy, so that a receipt does not hold on to all that was cut.
	return strings.Clone(patch[:end])
}
