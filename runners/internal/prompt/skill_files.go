package prompt

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// These bound what is read of one skill's directory. The count also ends a loop of links.
const (
	maxSkillFiles = 1000
	maxSkillSize  = 16 << 20
)

// generated has the directories that running a skill leaves behind, and that differ among machines.
var generated = []string{"__pycache__", "node_modules"}

// SkillFile is a file beside a SKILL.md. Path has slashes, and starts from the skill's directory.
type SkillFile struct {
	Path       string
	Data       []byte
	Executable bool
}

// eachFile passes on the files beside SKILL.md, in the order of their names.
func (s skill) eachFile(visit func(SkillFile)) error {
	w := skillWalk{top: s.file.join(".."), skip: s.file, visit: visit}
	return w.dir(w.top)
}

type skillWalk struct {
	top, skip     location
	visit         func(SkillFile)
	entries, size int
}

func (w *skillWalk) dir(dir location) error {
	entries, err := dir.list()
	for i := 0; i < len(entries) && err == nil; i++ {
		if at := entries[i]; at != w.skip && !slices.Contains(generated, filepath.Base(at.rel)) {
			err = w.entry(at)
		}
	}
	return err
}

func (w *skillWalk) entry(at location) error {
	info, err := at.stat()
	w.entries++
	switch {
	case err != nil:
		return err
	case w.entries > maxSkillFiles || int64(w.size)+info.Size() > maxSkillSize:
		return events.Invalidf("%s has over %d files or %d MiB: move some out", w.top, maxSkillFiles, maxSkillSize>>20)
	case info.IsDir():
		return w.dir(at)
	}
	data, err := at.read(int64(maxSkillSize - w.size))
	if err != nil {
		return err
	}
	w.size += len(data)
	name := strings.TrimPrefix(at.rel, w.top.rel+string(filepath.Separator))
	w.visit(SkillFile{Path: filepath.ToSlash(name), Data: data, Executable: info.Mode()&0o100 != 0})
	return nil
}
