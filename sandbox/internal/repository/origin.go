package repository

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard/unreviewed"
)

// origin is where a state of a protected file comes from.
type origin int

const (
	// fromCommand has something that the user never had there.
	fromCommand origin = iota
	// fromConflict has only the user's lines, between the marks of a merge.
	fromConflict
	// fromUser is a version of the user's, or what git makes of merging them.
	fromUser
)

// maxCompared bounds the versions of a path whose content is read, to recognise a merge of them.
const maxCompared = 40

// provenance judges states of files by the commits that some tips lead to.
type provenance struct {
	git  Git
	tips []string
	// likely are the trees that are searched before the history is.
	likely []map[string]blob
	// held are the versions that do not count, although commits have them.
	held []unreviewed.Version
}

var conflictMark = regexp.MustCompile(`(?m)^(?:(?:<{7}|\|{7}|>{7})(?: .*)?|={7})\r?$`)

// of returns the origin of a state of a path, and those of its lines that are new. known are further versions of the user's.
func (p provenance) of(ctx context.Context, path string, f unreviewed.File, known ...unreviewed.File) (origin, []events.Hash, error) {
	if slices.ContainsFunc(known, func(k unreviewed.File) bool { return k.Hash() == f.Hash() }) {
		return fromUser, nil, nil
	}
	held := unreviewed.Holds(p.held, path, f)
	if !held && slices.ContainsFunc(p.likely, func(tree map[string]blob) bool { return tree[path].is(f) }) {
		return fromUser, nil, nil
	}
	history, err := p.git.history(ctx, p.tips, path)
	var blobs []blob
	for _, c := range history {
		if c.Path == path && !slices.Contains(blobs, c.Blob) {
			blobs = append(blobs, c.Blob)
		}
	}
	if !held && slices.ContainsFunc(blobs, func(b blob) bool { return b.is(f) }) {
		return fromUser, nil, err
	}
	if len(blobs) > 0 && err == nil {
		var committed []unreviewed.File
		committed, err = p.git.files(ctx, blobs[:min(len(blobs), maxCompared)]...)
		known = slices.Concat(known, slices.DeleteFunc(committed, func(c unreviewed.File) bool { return unreviewed.Holds(p.held, path, c) }))
	}
	added := newLines(f, known)
	switch {
	case err != nil || held || !f.Exists() || f.IsLink():
		return fromCommand, added, err
	case len(added) == 0 && p.isMerge(ctx, f, known):
		return fromUser, nil, nil
	case conflictMark.Match(f.Content) && len(newLines(unreviewed.File{Content: conflictMark.ReplaceAll(f.Content, nil)}, known)) == 0:
		return fromConflict, nil, nil
	}
	return fromCommand, added, nil
}

func newLines(f unreviewed.File, known []unreviewed.File) (added []events.Hash) {
	seen := map[events.Hash]bool{}
	for _, k := range known {
		for _, line := range k.Lines() {
			seen[line] = true
		}
	}
	for _, line := range f.Lines() {
		if !seen[line] {
			seen[line] = true
			added = append(added, line)
		}
	}
	return added
}

// isMerge reports whether merging two of the versions, from a third, gives f. A merge has the lines
// of both sides less those of the base, so sums of the lines' hashes find the few that are worth trying.
func (p provenance) isMerge(ctx context.Context, f unreviewed.File, versions []unreviewed.File) bool {
	sumOf := func(f unreviewed.File) (sum uint64) {
		for _, line := range f.Lines() {
			sum += binary.LittleEndian.Uint64(line[:])
		}
		return sum
	}
	want, sums := sumOf(f), make([]uint64, len(versions))
	for i, v := range versions {
		sums[i] = sumOf(v)
	}
	const maxTries = 16
	tries := 0
	for a := range versions {
		for b := range a {
			for base := range versions {
				if base == a || base == b || sums[a]+sums[b]-sums[base] != want || tries == maxTries {
					continue
				}
				tries++
				if merged, ok := p.merge(ctx, versions[a], versions[base], versions[b]); ok && merged.Hash() == f.Hash() {
					return true
				}
			}
		}
	}
	return false
}

// merge takes one side, the base and the other side.
func (p provenance) merge(ctx context.Context, inputs ...unreviewed.File) (merged unreviewed.File, clean bool) {
	dir, err := os.MkdirTemp("", "spool-merge-")
	if err != nil {
		return merged, false
	}
	defer os.RemoveAll(dir)
	args := []string{"merge-file", "--stdout"}
	for i, f := range inputs {
		args = append(args, filepath.Join(dir, string(rune('a'+i))))
		if os.WriteFile(args[len(args)-1], bytes.ReplaceAll(f.Content, []byte("\r\n"), []byte("\n")), 0o600) != nil {
			return merged, false
		}
	}
	out, err := p.git.Run(ctx, "", args...)
	return unreviewed.File{Mode: 0o644, Content: []byte(out)}, err == nil
}
