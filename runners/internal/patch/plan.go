package patch

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// section is one "diff --git" of a patch. Its paths differ only in a rename.
type section struct {
	from, to      events.Path
	before, after events.FileState
}

// plan divides changes into sections.
func plan(changes []events.Change) (sections []section, skipped []events.Path) {
	changes, skipped = expressible(changes)
	sources := renames(changes)
	moved := map[events.Path]bool{}
	for _, source := range sources {
		moved[source.Path] = true
	}
	for _, change := range changes {
		change = withoutDirs(change)
		path, before, after := change.Path, change.Before, change.After
		source, renamed := sources[path]
		switch {
		case renamed:
			sections = append(sections, section{source.Path, path, source.Before, after})
		case moved[path], identify(before) == identify(after) && gitMode(before) == gitMode(after):
		case !before.IsZero() && !after.IsZero() && before.Kind != after.Kind:
			sections = append(sections, section{from: path, to: path, before: before}, section{from: path, to: path, after: after})
		default:
			sections = append(sections, section{path, path, before, after})
		}
	}
	return sections, skipped
}

// identity is a file state without its mode and its place in the log.
type identity struct {
	kind   events.FileKind
	hash   events.Hash
	target events.Text
}

func identify(image events.FileState) identity { return identity{image.Kind, image.Hash, image.Target} }

// renames pairs creations with deletions of the same content, and returns the deletion for each new path.
func renames(changes []events.Change) map[events.Path]events.Change {
	deleted := map[identity][]events.Change{}
	for _, change := range changes {
		// git apply writes below a link's old path only if the link is deleted outright.
		if change.Before.Kind == events.FileLink && change.After.Kind == events.FileDir {
			continue
		}
		change = withoutDirs(change)
		if !change.Before.IsZero() && change.After.IsZero() {
			id := identify(change.Before)
			deleted[id] = append(deleted[id], change)
		}
	}
	sources := map[events.Path]events.Change{}
	for _, change := range changes {
		change = withoutDirs(change)
		if id := identify(change.After); change.Before.IsZero() && len(deleted[id]) > 0 {
			sources[change.Path], deleted[id] = deleted[id][0], deleted[id][1:]
		}
	}
	return sources
}

// git apply refuses a whole patch over one path in .git, or one link named .gitmodules, in any spelling that
// Windows would take for those.
var (
	refusedPath = regexp.MustCompile(`(?i)(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])`)
	refusedLink = regexp.MustCompile(`(?i)(^|[/\\])(\.gitmodules|gitmod~[1-4])[. ]*($|[/:])`)
)

func refused(change events.Change) bool {
	link := change.Before.Kind == events.FileLink || change.After.Kind == events.FileLink
	return refusedPath.MatchString(string(change.Path)) || link && refusedLink.MatchString(string(change.Path))
}

// expressible separates the changes that a patch can make from the paths of those that it cannot.
func expressible(changes []events.Change) (rest []events.Change, skipped []events.Path) {
	// What git apply leaves is in the way of a new file above or below it: the file of a skipped change, and an
	// empty directory.
	filled, left, holdsLeft := map[events.Path]bool{}, map[events.Path]bool{}, map[events.Path]bool{}
	for _, change := range slices.Backward(changes) {
		if change.Before.IsZero() {
			continue
		}
		isDir := change.Before.Kind == events.FileDir
		left[change.Path] = !isDir && (!kept(change) || refused(change))
		stays := left[change.Path] || isDir && !filled[change.Path]
		for dir := range parents(change.Path) {
			filled[dir], holdsLeft[dir] = true, holdsLeft[dir] || stays
		}
	}
	for _, change := range changes {
		if files := withoutDirs(change); files.Before.Same(files.After) {
			continue
		}
		blocked := holdsLeft[change.Path]
		for dir := range parents(change.Path) {
			blocked = blocked || left[dir]
		}
		if blocked || !kept(change) || refused(change) {
			skipped = append(skipped, change.Path)
		} else {
			rest = append(rest, change)
		}
	}
	return rest, skipped
}

func parents(path events.Path) iter.Seq[events.Path] {
	return func(yield func(events.Path) bool) {
		for dir := path; ; {
			slash := strings.LastIndexByte(string(dir), '/')
			if slash < 0 || !yield(dir[:slash]) {
				return
			}
			dir = dir[:slash]
		}
	}
}
