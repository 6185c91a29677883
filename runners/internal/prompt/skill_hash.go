package prompt

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/events/text/tree"
)

// skillHash covers SKILL.md and the files beside it. Key order, line ends and byte order marks do not count.
func (l *loader) skillHash(s skill) events.Hash {
	if sum, ok := l.hashed[s.file]; ok {
		return sum
	}
	h := sha256.New()
	doc, err := readDocument(s.file)
	writeValue(h, tree.Node{Kind: tree.Mapping, Text: doc.body, Children: doc.fields})
	sum := events.Hash(h.Sum(nil))

	err = cmp.Or(err, s.eachFile(func(f SkillFile) {
		if utf8.Valid(f.Data) {
			f.Data = []byte(text.LF(string(text.Decode(f.Data))))
		}
		fmt.Fprintf(h, "%q %s\n", "/"+f.Path, events.Sum(f.Data))
	}))
	if err == nil {
		sum = events.Hash(h.Sum(nil))
	} else {
		l.warnings.add(fmt.Errorf("the fingerprint covers only the SKILL.md of skill %s: %w", s.name, err))
	}
	l.hashed[s.file] = sum
	return sum
}

func writeValue(w io.Writer, v tree.Node) {
	items, fields := v.Children, []tree.Node(nil)
	if v.Kind == tree.Mapping {
		byKey := func(a, b tree.Node) int { return strings.Compare(a.Key, b.Key) }
		items, fields = nil, slices.SortedFunc(slices.Values(v.Children), byKey)
	}
	fmt.Fprintf(w, "%q %d %d\n", v.Text, len(items), len(fields))
	for _, child := range slices.Concat(items, fields) {
		fmt.Fprintf(w, "%q ", child.Key)
		writeValue(w, child)
	}
}
