package agent

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/sandbox"
)

// systemDirectories hold what the machine runs, or how it is configured.
var systemDirectories = []string{
	"/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/var/spool",
	"/usr/bin", "/usr/lib", "/usr/libexec", "/usr/sbin", "/usr/share", "/usr/local/bin", "/usr/local/etc", "/usr/local/lib",
}

// directoriesOf returns the paths on the runner's machine that a session's sender has chosen to work in or to read.
func directoriesOf(s *projections.State) (paths []string) {
	// A portable session's workspace is a copy that the runner places.
	if s.Portable == nil && s.Workspace != "" {
		paths = append(paths, string(s.Workspace))
	}
	if w := s.Worktree; w != nil {
		paths = append(paths, string(w.Source), string(w.Dir), string(w.Workspace))
	}
	if p := s.Portable; p != nil && p.Repo != nil && p.Manifest.IsZero() {
		if path, isLocal := localRepository(p.Repo.URL); isLocal {
			paths = append(paths, path)
		}
	}
	for _, ref := range append(s.Settings.Models(), s.Settings.Web.DigestModel) {
		if ref.Provider() == events.RecordedProvider {
			paths = append(paths, ref.Name())
		}
	}
	return paths
}

// localRepository returns the path that git takes an address for, if it takes it for one.
func localRepository(address string) (path string, isLocal bool) {
	if rest, found := strings.CutPrefix(address, "file://"); found {
		path, _ = url.PathUnescape(rest) // what does not decode is empty, and is refused
		return strings.TrimSuffix(path, "/.git"), true
	}
	before, _, hasColon := strings.Cut(address, ":")
	return strings.TrimSuffix(address, "/.git"), !hasColon || strings.Contains(before, "/")
}

// CheckDirectory says why a client may not work in a directory of this machine, as a phrase that follows "which".
func (k *Kit) CheckDirectory(p *ClientPolicy, dir string) error {
	if !filepath.IsAbs(dir) {
		return errors.New("is not an absolute path")
	}
	dir = realPath(dir)
	named := slices.ContainsFunc(p.Workspaces, func(root string) bool { return within(realPath(root), dir) })
	if named && p.foreground {
		return nil
	}
	data, _ := k.DataDir() // with none, there is nothing in it to protect
	data = realPath(data)
	sessionTree := isSessionTree(data, dir)
	if within(data, dir) && !sessionTree {
		return errors.New("is in Spool's data directory")
	}
	for _, private := range k.Private {
		private = realPath(private)
		// On the embedded store it is enough that the sandbox hides a private file in the user's own project.
		if within(private, dir) || k.External && within(dir, private) {
			return errors.New("holds Spool's keys or settings")
		}
	}
	switch {
	case named, sessionTree:
		return nil
	case len(p.Workspaces) > 0 || p.foreground:
		return errors.New("is outside the runner's --workspace-root")
	default:
		return k.checkOrdinary(dir)
	}
}

// isSessionTree reports whether dir is in a worktree or a fork that Spool has placed, in this data directory or in the default one of a client.
func isSessionTree(data, dir string) bool {
	for tree := dir; tree != "/"; tree = filepath.Dir(tree) {
		// Such a tree is at DATA/KIND/NAMESPACE/SESSION.
		kind := filepath.Dir(filepath.Dir(tree))
		owner := filepath.Dir(kind)
		inData := owner == data || strings.HasSuffix(owner, "/.local/share/spool")
		if inData && slices.Contains([]string{"worktrees", "forks"}, filepath.Base(kind)) {
			return !hasConfiguration(strings.TrimPrefix(dir, tree))
		}
	}
	return false
}

// checkOrdinary refuses the directories in which a change to a file would later run outside the sandbox.
func (k *Kit) checkOrdinary(dir string) error {
	home, _ := os.UserHomeDir() // with none, there is nothing in it to protect
	home = realPath(home)
	switch {
	case within(dir, home):
		return errors.New("is the runner's home, or holds it")
	case home != "" && strings.HasPrefix(dir, strings.TrimSuffix(home, "/")+"/."), hasConfiguration(dir):
		return errors.New("holds the settings of programs")
	}
	if within(dir, realPath(os.TempDir())) {
		return errors.New("holds the temporary files of other sessions")
	}
	for _, system := range systemDirectories {
		if within(realPath(system), dir) || within(dir, realPath(system)) {
			return errors.New("belongs to the system")
		}
	}
	if !k.External { // the user's PATH often leads into a project, as to its virtual environment
		return nil
	}
	self, _ := os.Executable() // the PATH most likely has it too
	for _, programs := range append(filepath.SplitList(os.Getenv("PATH")), self) {
		if filepath.IsAbs(programs) && within(dir, realPath(programs)) {
			return errors.New("holds programs that the runner starts")
		}
	}
	return nil
}

// hasConfiguration reports whether a path goes through a directory that is protected when its parent is the workspace.
func hasConfiguration(path string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(path), "/"), func(name string) bool {
		return slices.Contains([]string{".git", ".spool", ".claude", ".agents"}, name)
	})
}

// checkRoots covers the instruction roots, which the runner reads at the paths that the client gives.
func (k *Kit) checkRoots(p *ClientPolicy, s *projections.State) error {
	data, _ := k.DataDir() // with none, there is nothing in it to protect
	for _, root := range s.Roots {
		// A client's own roots are seldom on the runner. One in the data directory could be made later, in a portable copy.
		_, absent := os.Stat(string(root))
		if p.ownsRoot(root) || absent != nil && !within(realPath(data), realPath(string(root))) {
			continue
		}
		if err := k.CheckDirectory(p, string(root)); err != nil {
			return p.refusal(fmt.Sprintf("instructions from %.200q, which %v", root, err), allowSetting)
		}
	}
	return nil
}

func (p *ClientPolicy) ownsRoot(root events.Text) bool {
	return slices.ContainsFunc(p.Roots, func(own string) bool { return realPath(own) == realPath(string(root)) })
}

// realPath returns a path as absolute and free of links. The empty path stays empty.
func realPath(path string) string {
	if path == "" {
		return ""
	}
	here, _ := os.Getwd() // only a relative path needs it
	return sandbox.Resolve(here, path)
}

// within reports whether a path is dir or lies below it. Nothing lies in the empty path.
func within(dir, path string) bool {
	return dir != "" && path != "" && strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
