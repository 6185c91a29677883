package config

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/spool-runtime/spool/guard/guardfile"
)

// readProjectFiles returns the configuration of a workspace and of the directories above it in its repository, as one file.
// Of two values for one setting, the one nearer to the workspace holds.
func readProjectFiles(workspace string) (*file, error) {
	all := &file{}
	for _, dir := range guardfile.Dirs(workspace) {
		f, err := readFile(filepath.Join(dir, ".spool", "config.yaml"), fromProject, guardfile.Below(dir, workspace))
		if err != nil {
			return nil, err
		}
		overridden := func(e entry) bool {
			return slices.ContainsFunc(all.entries, func(nearer entry) bool { return len(nearer.values) > 0 && nearer.name == rivals[e.name] })
		}
		all.entries = append(all.entries, slices.DeleteFunc(f.entries, overridden)...)
		all.prices, all.providers = append(f.prices, all.prices...), append(f.providers, all.providers...)
	}
	return all, nil
}

// NeedTrust returns the directories that a run in a workspace loads files from which can do more once they are trusted, the nearest first.
func NeedTrust(workspace string) []string {
	return slices.DeleteFunc(guardfile.Dirs(workspace), func(dir string) bool {
		return !slices.ContainsFunc([]string{".spool", ".claude", ".agents", ".mcp.json"}, func(name string) bool {
			_, err := os.Lstat(filepath.Join(dir, name))
			return err == nil
		})
	})
}

// projectOf returns what the user has granted to a workspace. Trust in one directory is not trust in the files of
// another, above it or below it, so a workspace is trusted only if each directory that it loads such files from is.
func projectOf(all map[string]Project, workspace string) Project {
	project, needed := all[workspace], NeedTrust(workspace)
	if len(needed) > 0 {
		project.Trusted = !slices.ContainsFunc(needed, func(dir string) bool { return !all[dir].Trusted })
	}
	return project
}
