package prompt

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/prompt/frontmatter"
)

// These bound what is read of one skill's directory. The count also ends a loop of links.
const (
	maxSkillFiles = 1000
	maxSkillSize  = 16 << 20
)

// generated has the directories that running a skill leaves behind, and that differ among machines.
var generated = []string{"__pycache__", "node_modules"}

// skillHash covers SKILL.md and the files beside it. Key order, line ends and byte order marks do not count.
func (l *loader) skillHash(s skill) events.Hash {
	if sum, ok := l.hashed[s.file]; ok {
		return sum
	}
	h := sha256.New()
	doc, err := readDocument(s.file)
	writeValue(h, frontmatter.Value{Text: doc.body, Fields: doc.fields})
	sum := events.Hash(h.Sum(nil))

	dir := s.file.join("..")
	walk := skillWalk{to: h, top: dir, skip: s.file, files: maxSkillFiles, size: maxSkillSize}
	if err = cmp.Or(err, walk.dir(dir)); err == nil {
		sum = events.Hash(h.Sum(nil))
	} else {
		l.warnings.add(fmt.Errorf("the fingerprint covers only the SKILL.md of skill %s: %w", s.name, err))
	}
	l.hashed[s.file] = sum
	return sum
}

func writeValue(w io.Writer, v frontmatter.Value) {
	fmt.Fprintf(w, "%q %d %d\n", v.Text, len(v.Items), len(v.Fields))
	byKey := func(a, b frontmatter.Field) int { return strings.Compare(a.Key, b.Key) }
	for _, field := range slices.Concat(v.Items, slices.SortedFunc(slices.Values(v.Fields), byKey)) {
		fmt.Fprintf(w, "%q ", field.Key)
		writeValue(w, field.Value)
	}
}

// skillWalk writes out the names and hashes of a skill's files. files and size are what it may still read.
type skillWalk struct {
	to          io.Writer
	top, skip   location
	files, size int
}

func (w *skillWalk) dir(dir location) error {
	entries, err := dir.list()
	if err != nil {
		return err
	}
	for _, at := range entries {
		if at == w.skip || slices.Contains(generated, filepath.Base(at.rel)) {
			continue
		}
		info, err := at.stat()
		switch w.files--; {
		case err != nil:
		case w.files < 0 || info.Size() > int64(w.size):
			err = events.Invalidf("%s has over %d files or %d MiB: move some out", w.top, maxSkillFiles, maxSkillSize>>20)
		case info.IsDir():
			err = w.dir(at)
		default:
			err = w.file(at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *skillWalk) file(at location) error {
	data, err := at.read(int64(w.size))
	w.size -= len(data)
	if utf8.Valid(data) {
		data = []byte(lineEnds.Replace(strings.TrimLeft(string(data), "\uFEFF")))
	}
	fmt.Fprintf(w.to, "%q %s\n", filepath.ToSlash(strings.TrimPrefix(at.rel, w.top.rel)), events.Sum(data))
	return err
}
