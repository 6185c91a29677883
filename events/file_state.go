package events

import "io/fs"

// Path is a place in a workspace: relative to its root, clean, with slashes, and any bytes.
type Path = Text

// FileKind says what is at a path.
type FileKind string

// The kinds of file state. The zero kind is nothing at all.
const (
	FileAbsent  FileKind = ""
	FileRegular FileKind = "file"
	FileDir     FileKind = "dir"
	FileLink    FileKind = "link"
	// FileOther is a pipe, socket or device, or a file that cannot be read. It is never written or removed.
	FileOther FileKind = "other"
)

// FileState is the state of one path. Links are not followed.
type FileState struct {
	Kind FileKind `json:"kind,omitempty"`
	// Mode is the permission, setuid, setgid and sticky bits of a file or directory, as chmod takes them.
	Mode uint32 `json:"mode,omitempty"`
	// Hash and Size describe a file's content, and Target is a link's.
	Hash   Hash  `json:"sha256,omitempty,omitzero"`
	Size   int64 `json:"size,omitempty"`
	Target Text  `json:"target,omitempty"`
	// Blob holds the file's content from Offset on. It is zero if the file is empty or was not kept.
	// Many small files share one blob.
	Blob   Hash  `json:"blob,omitempty,omitzero"`
	Offset int64 `json:"offset,omitempty"`
}

// IsZero reports whether the path is absent.
func (i FileState) IsZero() bool { return i == FileState{} }

// Same reports whether two states are the same, wherever their content is kept.
func (i FileState) Same(other FileState) bool {
	i.Blob, i.Offset = other.Blob, other.Offset
	return i == other
}

// Kept reports whether the log has all that it takes to make the file state again.
func (i FileState) Kept() bool {
	return i.Kind != FileOther && (i.Kind != FileRegular || i.Size == 0 || !i.Blob.IsZero())
}

// FileMode returns Mode as package os takes it.
func (i FileState) FileMode() fs.FileMode {
	mode := fs.FileMode(i.Mode) & fs.ModePerm
	for bit, flag := range map[uint32]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
		if i.Mode&bit != 0 {
			mode |= flag
		}
	}
	return mode
}

// Change is what happened, or is to happen, to one path. A directory that comes,
// goes or changes its mode is a change of its own, whatever it holds.
type Change struct {
	Path Path `json:"path"`
	// Before and After are absent where there is no file.
	Before FileState `json:"before,omitempty,omitzero"`
	After  FileState `json:"after,omitempty,omitzero"`
	// Contested says that another session's call overlapped, so that the change may be that one's.
	Contested bool `json:"contested,omitempty"`
	// Kin says that all sessions whose calls overlapped were of the same tree.
	Kin bool `json:"kin,omitempty"`
	// Doubt is any other reason why taking the change back could lose somebody's file.
	Doubt Code `json:"doubt,omitempty"`
	// Unverified says that the change was made during the call, and that it is not known by whom.
	Unverified bool `json:"unverified,omitempty"`
	// Partial says that the call had changed the path before somebody else did, so that Before includes both of those changes.
	Partial bool `json:"partial,omitempty"`
	// Left, if HasLeft, is the state in which the call left a path that was changed again before the call ended.
	// It is recorded only with Kin, and its content is not kept.
	Left    FileState `json:"left,omitempty,omitzero"`
	HasLeft bool      `json:"has_left,omitempty"`
}

// imageBlobs returns the blobs that the events name by themselves. Their writer has stored them.
func imageBlobs(list []Event) []Hash {
	var names []Hash
	seen := map[Hash]bool{{}: true}
	for _, e := range list {
		var changes []Change
		switch data := e.Data.(type) {
		case CheckpointStaged:
			changes = []Change{data.Change}
		case WorkspaceBound:
			changes = data.Changes
		case interface{ blobs() []Hash }:
			for _, name := range data.blobs() {
				changes = append(changes, Change{After: FileState{Blob: name}})
			}
		}
		for _, change := range changes {
			for _, name := range []Hash{change.Before.Blob, change.After.Blob} {
				if !seen[name] {
					seen[name], names = true, append(names, name)
				}
			}
		}
	}
	return names
}
