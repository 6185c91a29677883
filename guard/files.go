package guard

import (
	"fmt"
	"maps"
	"math"
	"path"
	"slices"

	"github.com/spool-runtime/spool/events"
)

// A refusal says why a file cannot be used. As an error it reads on from the file's name.
type refusal struct {
	path, rule, text string
	// approvable says that the user can be asked instead.
	approvable bool
}

func (r *refusal) Error() string { return r.text }

// refuse returns nil if a file can be read or edited, as the subject says. What cannot be read cannot be edited.
func (p *Policy) refuse(s subject, abs string) *refusal {
	key := fold(abs)
	z := p.zones.find(key)
	if z == nil && s == edits {
		z = p.zones.findNested(key)
	}
	var protected *refusal
	switch {
	case z == nil:
	case z.noRead:
		return &refusal{path: abs, rule: "protected " + z.name, text: "is protected and can be neither read nor changed, as it can hold credentials; go on without it"}
	case s != edits:
	case z.program:
		return &refusal{path: abs, rule: "protected " + z.name, text: "is protected and cannot be changed, as git runs it outside the sandbox; tell the user what to change in it"}
	default:
		protected = &refusal{path: abs, rule: "protected " + z.name, text: "is protected and cannot be changed, as it steers agents; tell the user what to change in it"}
		if !z.isInstruction(key) || p.mode != events.ModeAsk && p.mode != events.ModeEdits {
			return protected
		}
		protected.approvable, protected.text = true, "is protected, as it steers agents; change it with edit_file or write_file, which asks the user"
	}
	r := p.deny.findPath(reads, abs)
	if r == nil && s == edits {
		r = p.deny.findPath(edits, abs)
	}
	if r != nil {
		return &refusal{path: abs, rule: p.deny.name(r), text: fmt.Sprintf("is denied by the user's rule %s; go on without it", r.source)}
	}
	if p.approved {
		return nil
	}
	return protected
}

// WithApproval returns the policy for a change that the user has been shown and has approved. It can be one to an instruction file.
func (p *Policy) WithApproval() *Policy {
	if p == nil {
		return nil
	}
	approved := *p
	approved.approved = true
	return &approved
}

// Readable returns nil unless a file is protected from reading, or a deny rule
// covers it. The error is for the model, and reads on from the file's name.
func (p *Policy) Readable(abs string) error {
	if refused := p.refuse(reads, path.Clean(abs)); refused != nil {
		return refused
	}
	return nil
}

// Editable is like [Policy.Readable], for changing, creating or removing a file.
func (p *Policy) Editable(abs string) error {
	if refused := p.refuse(edits, path.Clean(abs)); refused != nil {
		return refused
	}
	return nil
}

// Searchable reports whether a file can be read without an approval.
func (p *Policy) Searchable(abs string) bool {
	return p.Readable(abs) == nil && p.ask.findPath(reads, path.Clean(abs)) == nil
}

// Secret reports whether a path must stay out of checkpoints: it is protected, or
// denied to Read. A directory is not if the protection of something in it is lifted.
func (p *Policy) Secret(abs string) bool {
	abs = path.Clean(abs)
	key := fold(abs)
	if z := p.zones.find(key); z != nil {
		if z.noRead || !slices.ContainsFunc(p.zones.lifted, func(l zone) bool { return within(key, l.key) }) {
			return true
		}
	}
	return p.deny.findPath(reads, abs) != nil
}

// Paths returns the absolute paths that commands can neither read nor edit, and
// those that they cannot edit, each sorted. They need not exist. The workspace
// may lie inside one, and so may the paths of [Policy.Unprotected].
func (p *Policy) Paths() (hidden, frozen []string) {
	hidden, frozen = slices.Clone(p.deny.paths[reads]), slices.Clone(p.deny.paths[edits])
	for _, z := range p.zones.all {
		switch {
		case z.key == p.zones.workspace:
		case z.noRead:
			hidden = append(hidden, z.path)
		// Outside the workspace a file is read-only as it is, and a link must not bring a hidden one into view.
		case !z.linked || within(p.zones.workspace, z.key):
			frozen = append(frozen, z.path)
		}
	}
	// The most specific path wins, so a rule for a directory above the workspace must be repeated for it.
	switch dir := p.place.Workspace; {
	case dir == "":
	case p.Readable(dir) != nil:
		hidden = append(hidden, dir)
	case p.Editable(dir) != nil:
		frozen = append(frozen, dir)
	}
	frozen = slices.DeleteFunc(frozen, func(abs string) bool { return p.Readable(abs) != nil })
	slices.Sort(hidden)
	slices.Sort(frozen)
	return slices.Compact(hidden), slices.Compact(frozen)
}

// Unprotected returns the absolute paths in the workspace that stay writable
// although they lie in a directory that [Policy.Paths] freezes.
func (p *Policy) Unprotected() (paths []string) {
	for _, l := range p.zones.lifted {
		if within(p.zones.workspace, l.key) && p.Editable(l.path) == nil && p.zones.find(path.Dir(l.key)) != nil {
			paths = append(paths, l.path)
		}
	}
	return paths
}

// Loaded returns what sessions load from the roots, such as skills with their scripts.
func (p *Policy) Loaded() (paths []string) {
	for _, each := range (Place{Roots: p.place.Roots}).Protections() {
		if !each.NoRead && !slices.Contains(p.place.Roots, each.Path) {
			paths = append(paths, each.Path)
		}
	}
	return paths
}

// Lifted reports whether the user has lifted the protection of a path in the workspace, such as .git/hooks.
func (p *Policy) Lifted(rel string) bool { return p.zones.lifts(zone{}, fold(p.place.absolute(rel))) }

// Span is the files in a directory, down to some depth.
type Span struct {
	Dir string
	// Depth is 1 for the directory's own entries, and [AnyDepth] for all below it.
	Depth int
}

// AnyDepth is the Depth of a [Span] that has no bottom.
const AnyDepth = math.MaxInt

// Patterned returns where deny rules with a glob can match. [Policy.Paths] does not
// account for them, so each file there must be put to [Policy.Readable] and [Policy.Editable].
func (p *Policy) Patterned() []Span {
	spans := make([]Span, 0, len(p.deny.depths))
	for _, dir := range slices.Sorted(maps.Keys(p.deny.depths)) {
		spans = append(spans, Span{dir, p.deny.depths[dir]})
	}
	return spans
}
