package prompt

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// maxCopiedSize bounds the files of all the skills of one bundle.
const maxCopiedSize = 128 << 20

// SkillCopy is a skill with its content.
type SkillCopy struct {
	Name, Description string
	// Dir is where it was found.
	Dir string
	// Text is SKILL.md as UTF-8 with LF line ends, and Files are the others that a fingerprint covers.
	Text  string
	Files []SkillFile
}

// SkillFile is a file beside a SKILL.md. Path has slashes, and starts from the skill's directory.
type SkillFile struct {
	Path       string
	Data       []byte
	Executable bool
}

// CopySkills returns the skills that a session with src.Settings is offered, sorted by name.
func CopySkills(src Sources) ([]SkillCopy, []events.Text, error) {
	l, err := newLoader(src)
	if err != nil {
		return nil, nil, err
	}
	var copies []SkillCopy
	total := 0
	for _, s := range l.skills() {
		text, err := readText(s.file)
		if err != nil {
			return nil, nil, err
		}
		c := skillCopier{top: s.file.join(".."), skip: s.file}
		if err := c.dir(c.top); err != nil {
			return nil, nil, events.Invalidf("skill %s cannot be copied: %v", s.name, err)
		}
		if total += c.size; total > maxCopiedSize {
			return nil, nil, events.Invalidf("the skills come to over %d MiB: list those that the agent needs under `skills`", maxCopiedSize>>20)
		}
		copies = append(copies, SkillCopy{Name: s.name, Description: s.description, Dir: c.top.path(), Text: text, Files: c.files})
	}
	return copies, l.warnings.list(), nil
}

type skillCopier struct {
	top, skip     location
	files         []SkillFile
	entries, size int
}

func (c *skillCopier) dir(dir location) error {
	entries, err := dir.list()
	if err != nil {
		return err
	}
	for _, at := range entries {
		if at != c.skip && !slices.Contains(generated, filepath.Base(at.rel)) {
			if err := c.entry(at); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *skillCopier) entry(at location) error {
	info, err := at.stat()
	switch c.entries++; {
	case err != nil:
		return err
	case c.entries > maxSkillFiles || int64(c.size)+info.Size() > maxSkillSize:
		return events.Invalidf("%s has over %d files or %d MiB: move some out", c.top, maxSkillFiles, maxSkillSize>>20)
	case info.IsDir():
		return c.dir(at)
	}
	data, err := at.read(maxSkillSize)
	c.size += len(data)
	name := strings.TrimPrefix(at.rel, c.top.rel+string(filepath.Separator))
	c.files = append(c.files, SkillFile{Path: filepath.ToSlash(name), Data: data, Executable: info.Mode()&0o100 != 0})
	return err
}
