package projections

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// Disk is the workspace as it is now, for planning a rewind.
type Disk interface {
	// Capture returns a path's state, without following links.
	Capture(events.Path) (events.FileState, error)
	// Names returns what a directory holds.
	Names(events.Path) ([]string, error)
}

// Action is what a rewind does to a file.
type Action string

// The actions.
const (
	ActionRestore Action = "restore"
	ActionDelete  Action = "delete"
)

// RewindFile is a file or link that a rewind changes.
type RewindFile struct {
	Path     events.Path `json:"path"`
	Action   Action      `json:"action"`
	Current  events.Hash `json:"current_sha256,omitzero"`
	Restored events.Hash `json:"restored_sha256,omitzero"`
	// Doubtful says that the file changed during a call, and that it is not known whether the call or somebody else changed it.
	Doubtful bool `json:"doubtful,omitempty"`
	// Partial says that somebody else changed the file between two changes of one call. It goes back to their version, which has the first.
	Partial bool `json:"partial,omitempty"`
}

// UnsafeFile is a path that a rewind leaves alone.
type UnsafeFile struct {
	Path   events.Path `json:"path"`
	Reason events.Code `json:"reason"`
}

// Preview is what a rewind would do.
type Preview struct {
	Checkpoint events.CheckpointID `json:"checkpoint_id"`
	Scope      events.Scope        `json:"scope"`
	// Token changes with anything that the rewind depends on.
	Token    string       `json:"preview_token"`
	CanApply bool         `json:"can_apply"`
	Files    []RewindFile `json:"files"`
	Unsafe   []UnsafeFile `json:"unsafe_files"`
	// LaterPrompts has the start of each prompt that came after the checkpoint, and goes with it.
	LaterPrompts []events.Text `json:"later_prompts,omitempty"`
	// NotCovered says what no rewind takes back.
	NotCovered []string `json:"not_covered"`

	// Changes includes directories, and Conversation is as in [events.RewindApplied].
	Changes      []events.Change `json:"-"`
	Conversation uint64          `json:"-"`
}

// Doubtful returns the files whose changes may be somebody else's.
func (p Preview) Doubtful() []events.Path {
	return p.pathsWhere(func(file RewindFile) bool { return file.Doubtful })
}

// Partial returns the files that keep an earlier change of the agent's.
func (p Preview) Partial() []events.Path {
	return p.pathsWhere(func(file RewindFile) bool { return file.Partial })
}

// HasCautions reports whether the rewind does something that the user may not expect.
func (p Preview) HasCautions() bool {
	return len(p.Doubtful())+len(p.Partial())+len(p.LaterPrompts) > 0
}

func (p Preview) pathsWhere(keep func(RewindFile) bool) (paths []events.Path) {
	for _, file := range p.Files {
		if keep(file) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// Preview plans a rewind of a session that is at rest in state s.
//
// Rewinds are checkpoints too, so the history of a path is one line: going back
// means the earlier state of its first change since the target.
func (l *Ledger) Preview(s *State, req events.RewindRequested, disk Disk) (Preview, error) {
	from := l.index(req.To)
	if from < 0 {
		return Preview{}, events.Invalidf("session %s has no checkpoint %.80q: `spool checkpoints %[1]s` lists them", s.Session, req.To)
	}
	target := l.Checkpoints[from]
	if !target.happened() && len(target.lost) == 0 {
		return Preview{}, events.Invalidf("checkpoint %s is %s, and only a completed one can be rewound: choose another", req.To, target.Status)
	}
	p := Preview{Checkpoint: req.To, Scope: req.Scope, Unsafe: []UnsafeFile{}, NotCovered: []string{
		"ignored files that a command changed and git does not track", "git's own state, such as commits and the index", "anything outside the workspace",
	}}
	if s.Kind.RunsScript() && req.Scope == events.ScopeConversation {
		return Preview{}, events.Invalidf("session %s is a workflow, which has no conversation: rewind its files", s.Session)
	} else if s.Kind.RunsScript() {
		p.Scope = events.ScopeFiles
	}
	if p.Scope != events.ScopeFiles {
		p.Conversation = target.before
		if req.Run {
			p.Conversation = target.beforeRun
		}
		for _, prompt := range l.prompts {
			if prompt.Seq > max(target.before, target.ended) && s.Stands(prompt.Seq) {
				p.LaterPrompts = append(p.LaterPrompts, prompt.Content)
			}
		}
	}
	if req.Scope != events.ScopeConversation {
		plan := planner{disk: disk, changes: map[events.Path]events.Change{}, unsafe: map[events.Path]events.Code{}}
		if err := plan.undo(l.Checkpoints[from:]); err != nil {
			return Preview{}, err
		}
		p.Changes = sorted(plan.changes)
		for _, path := range slices.Sorted(maps.Keys(plan.unsafe)) {
			p.Unsafe = append(p.Unsafe, UnsafeFile{path, plan.unsafe[path]})
		}
	}
	p.Files, p.CanApply = rewindFiles(p.Changes), len(p.Unsafe) == 0 || req.SkipUnsafe
	basis := fmt.Appendf(nil, "%s %d %d %d %d %#v %#v", s.Session, len(l.Checkpoints), l.refused, s.Context.Count, p.Conversation, p.Changes, p.Unsafe)
	p.Token = fmt.Sprintf("%s-%s-%s-%.16s", req.To, req.Scope, map[bool]string{true: "run", false: "call"}[req.Run], events.Sum(basis))
	return p, nil
}

func rewindFiles(changes []events.Change) []RewindFile {
	files := []RewindFile{}
	for _, c := range changes {
		file := RewindFile{Path: c.Path, Action: ActionRestore, Current: c.Before.Hash, Restored: c.After.Hash, Doubtful: c.Unverified, Partial: c.Partial}
		if c.After.IsZero() {
			file.Action = ActionDelete
		}
		if leaf(c) {
			files = append(files, file)
		}
	}
	return files
}

type planner struct {
	disk    Disk
	changes map[events.Path]events.Change
	unsafe  map[events.Path]events.Code
}

func (p *planner) undo(checkpoints []Checkpoint) error {
	for _, c := range checkpoints {
		for i := 0; i < len(c.lost) && !c.passed; i++ {
			p.unsafe[c.lost[i]] = events.CodeNotRestorable
		}
	}
	for path, all := range trailsOf(checkpoints) {
		if len(all) == 0 {
			continue
		}
		whole := all[len(all)-1]
		if len(all) > 1 {
			whole.first, whole.doubt = all[0].first, cmp.Or(whole.doubt, events.CodeExternalModified)
		}
		now, err := p.disk.Capture(path)
		if err != nil {
			return err
		}
		p.judge(path, whole, now)
	}
	return p.fitDirectories()
}

func (p *planner) judge(path events.Path, t trail, now events.FileState) {
	switch {
	case p.unsafe[path] != "":
	case now.Same(t.first):
	case now.Kind == events.FileDir && t.last.Kind == events.FileDir && t.first.IsZero():
		// A directory holds nothing by itself, and goes only if it is empty.
		p.changes[path] = events.Change{Path: path, Before: now}
	case !now.Same(t.last):
		p.unsafe[path] = events.CodeExternalModified
	case t.doubt != "":
		p.unsafe[path] = t.doubt
	case !t.first.Kept() || !t.last.Kept(): // no rewind destroys what it could not bring back
		p.unsafe[path] = events.CodeNotRestorable
	default:
		p.changes[path] = events.Change{Path: path, Before: t.last, After: t.first, Unverified: t.added.unverified, Partial: t.added.partial}
	}
}

// fitDirectories makes the changes agree with what is around them: a directory goes only
// if it will be empty, and a path comes back only where there is a directory for it.
func (p *planner) fitDirectories() error {
	for _, c := range slices.Backward(sorted(p.changes)) {
		if c.Before.Kind != events.FileDir || c.After.Kind == events.FileDir {
			continue
		}
		names, err := p.disk.Names(c.Path)
		stays := err != nil || slices.ContainsFunc(names, func(name string) bool {
			inside, planned := p.changes[c.Path+"/"+events.Path(name)]
			return !planned || !inside.After.IsZero()
		})
		if stays {
			delete(p.changes, c.Path)
			if !c.After.IsZero() {
				p.unsafe[c.Path] = events.CodeExternalModified
			}
		}
	}
	for _, c := range sorted(p.changes) {
		if c.After.IsZero() {
			continue
		}
		if housed, err := p.addParents(c.Path); err != nil {
			return err
		} else if !housed {
			delete(p.changes, c.Path)
			p.unsafe[c.Path] = events.CodeExternalModified
		}
	}
	return nil
}

// addParents adds the directories that a path needs, and reports whether it can have them.
func (p *planner) addParents(inside events.Path) (bool, error) {
	if !strings.Contains(string(inside), "/") {
		return true, nil
	}
	dir := events.Path(path.Dir(string(inside)))
	change, planned := p.changes[dir]
	if planned && (!change.After.IsZero() || change.Before.Kind != events.FileDir) {
		return change.After.Kind == events.FileDir, nil
	}
	delete(p.changes, dir)
	now, err := p.disk.Capture(dir)
	if err != nil || !now.IsZero() && now.Kind != events.FileDir {
		return false, err
	}
	housed, err := p.addParents(dir)
	if housed && now.IsZero() {
		p.changes[dir] = events.Change{Path: dir, After: events.FileState{Kind: events.FileDir, Mode: 0o755}}
	}
	return housed, err
}

// Towards plans the changes that give paths the wanted states, in a tree where
// nothing needs sparing. It also returns the paths that cannot be given theirs.
func Towards(want map[events.Path]events.FileState, disk Disk) ([]events.Change, []events.Path, error) {
	p := planner{disk: disk, changes: map[events.Path]events.Change{}, unsafe: map[events.Path]events.Code{}}
	for path, image := range want {
		now, err := disk.Capture(path)
		switch {
		case err != nil:
			return nil, nil, err
		case now.Same(image):
		case !image.Kept():
			p.unsafe[path] = events.CodeNotRestorable
		default:
			p.changes[path] = events.Change{Path: path, Before: now, After: image}
		}
	}
	err := p.fitDirectories()
	return sorted(p.changes), slices.Sorted(maps.Keys(p.unsafe)), err
}
