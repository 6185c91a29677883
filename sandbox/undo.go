package sandbox

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/spool-runtime/spool/events"
)

// Undo takes back as much of a batch as [Workspace.Apply] made, and removes the
// temporary files. It may be called after a crash at any point of Apply or of
// Undo, and any number of times.
//
// A path is put back if it is in its After state, or absent in a change of kind.
// left lists, sorted, the paths that somebody else changed, which Undo leaves
// alone, and those that it could not put back. err is only ever from the batch's
// Content, and Undo should then be called again.
func (w *Workspace) Undo(b Batch) (left []events.Path, err error) {
	t, all := resume(w, b)
	var moves []*move
	_ = t.each(all, func(m *move) error {
		now, err := t.observe(m.path)
		switch {
		case err != nil || now.Same(m.from):
			return err
		case now.Same(m.to), now.IsZero() && m.from.Kind != m.to.Kind:
			moves = append(moves, &move{path: m.path, from: now, to: m.from, temporary: m.temporary})
			return nil
		}
		return ErrModified
	})
	err = t.carryOut(moves)
	t.sweep(only(moves, func(m *move) bool { return m.dropped || err != nil }))
	// An Undo that crashed may have put a path back without syncing it.
	for _, m := range all {
		t.dirty[path.Dir(m.path)] = true
	}
	_ = t.syncDirectories(moves)
	_ = t.setDirectoryModes(moves)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(t.left)), nil
}

// resume takes over from an earlier transition of the batch, and removes its
// temporary files. It returns the batch's valid moves. The new transition goes
// on past failures, so its methods return no error but that of Content.
func resume(w *Workspace, b Batch) (*transition, []*move) {
	t := newTransition(w, b)
	t.left = map[events.Path]bool{}
	var moves []*move
	for _, m := range movesOf(b) {
		if m.invalid == nil {
			moves = append(moves, m)
		} else {
			t.left[events.Path(m.path)] = true
		}
	}
	t.readNotes(moves)
	t.sweep(moves)
	return t, moves
}

// sweep removes the temporary files of moves.
func (t *transition) sweep(moves []*move) {
	for _, m := range moves {
		if err := t.removeTemporary(m); err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.left[events.Path(m.path)] = true
		}
	}
}

func (t *transition) removeTemporary(m *move) error {
	dir, err := t.enter(path.Dir(m.path), toRead)
	if err != nil {
		return err
	}
	defer dir.Close()
	if _, err := dir.Lstat(m.temporary); err != nil {
		return err
	}
	return t.operate("remove temporary", m, func(p dirEntry) error { return p.dir.Remove(m.temporary) })
}
