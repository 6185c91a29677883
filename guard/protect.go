package guard

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// gitPaths are read-only to the shell unless they are lifted. No file tool writes in a .git.
var gitPaths = []string{".git/hooks", ".git/config"}

// A zone is a protected file, or a directory with all that is in it.
type zone struct {
	// key is path, folded. name is what a refusal calls the zone.
	path, key, name string
	noRead          bool
	// fixed zones cannot be lifted.
	fixed bool
	// linked zones are other names of protected files.
	linked bool
	// program zones hold what git runs.
	program bool
}

// zones are the protected paths of a place.
type zones struct {
	all []zone
	// workspace is folded, and so are the keys of the lifted paths.
	workspace string
	lifted    []zone
}

func newZones(settings events.Settings, place Place) zones {
	protections := place.Protections()
	z := zones{workspace: fold(place.Workspace), all: make([]zone, 0, len(protections)+len(place.Private))}
	for _, name := range settings.Permissions.Unprotect {
		if abs := place.absolute(strings.TrimSuffix(name, below)); abs != "" {
			z.lifted = append(z.lifted, zone{path: abs, key: fold(abs)})
		}
	}
	for _, p := range protections {
		z.add(zone{path: p.Path, name: place.short(p.Path), noRead: p.NoRead})
	}
	for _, abs := range place.Programs {
		// To lift git's own hooks lifts those that it takes from the work tree.
		if !z.lifts(zone{}, fold(place.absolute(gitPaths[0]))) {
			z.add(zone{path: abs, name: place.short(abs), program: true})
		}
	}
	for _, name := range slices.Concat(place.Private, settings.Sandbox.Hidden) {
		if abs := place.absolute(name); abs != "" {
			z.add(zone{path: abs, name: place.short(abs), noRead: true, fixed: true})
		}
	}
	// In sorted order a link to a directory comes before the links inside it.
	for _, from := range slices.Sorted(maps.Keys(place.Links)) {
		z.link(from, place.Links[from])
	}
	return z
}

// add leaves out a zone that is lifted as a whole.
func (z *zones) add(next zone) {
	next.key = fold(next.path)
	if !z.lifts(next, next.key) {
		z.all = append(z.all, next)
	}
}

// link gives each of a file's two names the protection of the other.
func (z *zones) link(from, to string) {
	for _, pair := range [][2]string{{from, to}, {to, from}} {
		// A link to a directory that holds the workspace does not make all of that protected.
		if found := z.find(fold(pair[0])); found != nil && !within(fold(pair[1]), z.workspace) {
			z.add(zone{path: pair[1], name: found.name, noRead: found.noRead, fixed: found.fixed, program: found.program, linked: true})
		}
	}
}

// lifts reports whether the user has taken a folded path out of a zone. A file
// that can hold credentials must be named: lifting its directory does not do.
func (z *zones) lifts(from zone, key string) bool {
	return !from.fixed && slices.ContainsFunc(z.lifted, func(l zone) bool {
		return l.key == key || !from.noRead && within(l.key, key)
	})
}

// find returns the strictest zone that a folded path is in, or nil.
func (z *zones) find(key string) (found *zone) {
	inside := within(z.workspace, key)
	for i := range z.all {
		switch each := &z.all[i]; {
		case !within(each.key, key), inside && within(each.key, z.workspace), z.lifts(*each, key):
		case each.noRead:
			return each
		case found == nil:
			found = each
		}
	}
	return found
}

// findNested returns a zone for a folded path that a session would load if it started in a subdirectory of the workspace, or nil.
func (z *zones) findNested(key string) *zone {
	rel, _ := relative(z.workspace, key)
	part := LoadedPart(rel)
	if part == "" {
		return nil
	}
	found := zone{key: join(z.workspace, part), name: part}
	// To lift a name at the top of the workspace lifts it everywhere.
	atTop := join(z.workspace, path.Base(part)) + strings.TrimPrefix(rel, part)
	if z.lifts(found, key) || z.lifts(found, atTop) {
		return nil
	}
	return &found
}

// isInstruction reports whether a path in a zone is text for a model, and not settings or a program.
func (z *zone) isInstruction(key string) bool {
	return !z.noRead && !z.program && (strings.HasSuffix(key, ".md") || strings.HasSuffix(fold(z.name), ".md") || strings.Contains(key, "/.spool/instructions/"))
}

func checkUnprotect(name string) error {
	key := fold(path.Clean(strings.TrimSuffix(name, below)))
	known := slices.Clone(gitPaths)
	for _, p := range Protected(Spool) {
		known = append(known, p.Path)
	}
	// An absolute path may lie in a root, which is not known here.
	if path.IsAbs(key) || strings.HasPrefix(key, "~/") || slices.ContainsFunc(known, func(entry string) bool {
		dir, isDir := strings.CutSuffix(fold(entry), below)
		return key == dir || isDir && within(dir, key)
	}) {
		if !strings.Contains(key, "*") {
			return nil
		}
	}
	return events.Invalidf("unprotect %.80q names no protected path: use one of %s, or a path in one of those directories",
		name, strings.Join(known, ", "))
}
