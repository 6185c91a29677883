package confine

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// access is what a layer allows. For one path, the greatest wins.
type access int

const (
	// private is a directory of the box's own in place of the host's.
	private access = iota
	readable
	writable
	frozen
	hidden
)

// layer sets the access to a tree, but for the layers under it.
type layer struct {
	step
	access access
	// source is the directory that a private layer shows, or the substitute for a hidden file.
	source string
}

// plan is a View, resolved against the disk as it is now.
type plan struct {
	layers map[string]layer
	// pins are entries in writable directories that must stay where they are.
	pins map[string]step
	// links lead to visible paths from places that are covered.
	links []step
	// absent paths must not come to exist; their absent parents, only as new and
	// empty directories.
	absent, absentParents []string

	view View
	// rules are by folded path, and parents has the directories above them, which must not be moved or replaced.
	rules   map[string]rule
	parents map[string]bool
	// restrictsWrites says that a rule is for a path in a writable tree, and checksReads that a file exists which only git may read.
	restrictsWrites, checksReads bool
	lastFolded                   struct{ path, key string }
}

// newPlan resolves v on top of the given private layers.
func newPlan(v View, base []layer) (*plan, error) {
	for _, path := range slices.Concat(v.Writable, v.Readable, v.Frozen, v.Hidden, v.GitOnly, v.GitOnlyRead) {
		if !filepath.IsAbs(path) || strings.ContainsRune(path, 0) {
			return nil, fmt.Errorf("%q is not an absolute path", path)
		}
	}
	p := &plan{layers: map[string]layer{}, pins: map[string]step{}, view: v, rules: map[string]rule{}, parents: map[string]bool{}}
	for _, l := range base {
		p.layers[l.path] = l
	}
	writes, reads := followAll(v.Writable), followAll(v.Readable)
	grants := slices.Concat(p.grant(writes, writable, writes), p.grant(reads, readable, writes))
	freezes, hides := followAll(v.Frozen), followAll(v.Hidden)
	p.restrict(hides, hidden)
	p.restrict(freezes, frozen)
	grants = append(grants, p.substitute(v)...)
	if l, ok := p.layers["/"]; ok && (l.access == writable || l.access == hidden) {
		return nil, errors.New("the root directory cannot be writable or hidden; work in a directory under it")
	}
	delete(p.layers, "/")
	for _, r := range writes {
		// A mount of its own would only stop renames across it.
		if p.layers[r.end.path].access == writable && p.around(r.end.path).access == writable && r.end.path != v.Cache {
			delete(p.layers, r.end.path)
		}
	}
	p.addRules(writes, free)
	p.addRules(slices.Concat(freezes, hides), closed)
	p.addRules(followAll(v.GitOnly), gitOnly)
	p.addRules(followAll(v.GitOnlyRead), gitOnlyRead)

	for _, r := range grants {
		for _, s := range r.steps {
			if s.link != "" && p.covered(s.path) {
				p.links = append(p.links, s)
			}
		}
	}
	for _, r := range slices.Concat(grants, freezes, hides) {
		p.guard(r)
	}
	return p, nil
}

func followAll(paths []string) []route {
	routes := make([]route, len(paths))
	for i, path := range paths {
		routes[i] = follow(path)
	}
	return routes
}

// grant adds layers that make routes visible, and returns the routes that it took.
// It leaves out one that passes a link which a command could have made.
func (p *plan) grant(routes []route, a access, writes []route) (taken []route) {
	planted := func(s step) bool {
		return s.link != "" && slices.ContainsFunc(writes, func(w route) bool { return within(s.path, w.end.path) })
	}
	for _, r := range routes {
		if !r.exists() || r.barred || slices.ContainsFunc(r.steps, planted) {
			continue
		}
		taken = append(taken, r)
		p.add(r.end, a)
		// A project under /tmp keeps its neighbours, as it would anywhere else.
		for _, s := range r.steps {
			if parent := filepath.Dir(s.path); s.dir && (parent == "/tmp" || parent == "/var/tmp") && p.around(s.path).access == private {
				p.add(s, readable)
			}
		}
	}
	return taken
}

// restrict adds layers that take access away, where there is any to take.
func (p *plan) restrict(routes []route, a access) {
	slices.SortFunc(routes, func(a, b route) int { return strings.Compare(a.end.path, b.end.path) })
	for _, r := range routes {
		if !r.exists() || within(r.end.path, "/proc") {
			continue
		}
		if now := p.at(r.end.path).access; now == writable || now == readable && a == hidden {
			p.add(r.end, a)
		}
	}
}

// substitute adds the layers that show one file in place of another, and returns their routes.
func (p *plan) substitute(v View) (taken []route) {
	for path, source := range v.Substitutes {
		if r := follow(path); r.exists() && !r.end.dir && slices.Contains(v.Hidden, path) {
			p.layers[r.end.path] = layer{step: r.end, access: hidden, source: source}
			taken = append(taken, r)
		}
	}
	return taken
}

// guard keeps a route leading where it does.
func (p *plan) guard(r route) {
	for _, s := range r.steps {
		if _, mounted := p.layers[s.path]; !mounted && p.around(s.path).access == writable {
			p.pins[s.path] = s
		}
	}
	for _, path := range r.missing {
		switch {
		case p.around(path).access != writable:
		case path == r.end.path:
			p.absent = append(p.absent, path)
		default:
			p.absentParents = append(p.absentParents, path)
		}
	}
}

func (p *plan) add(s step, a access) {
	if old, ok := p.layers[s.path]; !ok || a > old.access {
		p.layers[s.path] = layer{step: s, access: a}
	}
}

// at returns the layer that governs path.
func (p *plan) at(path string) layer {
	for ; path != "/"; path = filepath.Dir(path) {
		if l, ok := p.layers[path]; ok {
			return l
		}
	}
	return layer{step: step{path: "/", dir: true}, access: readable}
}

// around returns the layer that governs the directory that holds path.
func (p *plan) around(path string) layer { return p.at(filepath.Dir(path)) }

// covered reports whether the host's directory that holds path is out of sight.
func (p *plan) covered(path string) bool {
	around := p.around(path).access
	return around == private || around == hidden
}

// showsUnder reports whether anything is visible under dir.
func (p *plan) showsUnder(dir string) bool {
	for path := range p.layers {
		if path != dir && within(path, dir) {
			return true
		}
	}
	return slices.ContainsFunc(p.links, func(s step) bool { return within(s.path, dir) })
}

// byPath returns a map's values, parents before their children.
func byPath[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, path := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[path])
	}
	return values
}
