// Package patch draws recorded changes as diffs: a bounded [Summary] for people, and a whole patch for git apply
// ([Write]). It never reads the disk, and of Spool it imports only events.
//
// Changes are sorted by path. Those of directories are not shown.
package patch

import (
	"bytes"

	"github.com/spool-runtime/spool/events"
)

// Content returns the bytes of a file in some state. It is called only for files that were kept and are not empty.
type Content func(events.FileState) ([]byte, error)

// read returns what a diff compares, which for a link is its target.
func (c Content) read(image events.FileState) ([]byte, error) {
	if image.Kind == events.FileRegular && image.Size > 0 {
		return c(image)
	}
	return []byte(image.Target), nil
}

// withoutDirs returns a change as a diff sees it: a directory is the same as nothing.
func withoutDirs(change events.Change) events.Change {
	if change.Before.Kind == events.FileDir {
		change.Before = events.FileState{}
	}
	if change.After.Kind == events.FileDir {
		change.After = events.FileState{}
	}
	return change
}

func kept(change events.Change) bool { return change.Before.Kept() && change.After.Kept() }

func isBinary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 }
