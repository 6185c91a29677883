package patch

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"io"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// Write writes a patch with which git apply turns the tree before the changes into the tree after them. Like git,
// it knows no empty directories, and of a mode only whether the owner may execute.
//
// It leaves out, and returns in skipped, the changes with a file state that was not kept, those at paths that git
// refuses (such as in .git), and those with one of these, or an empty directory, in their way.
func Write(w io.Writer, changes []events.Change, content Content) (skipped []events.Path, err error) {
	sections, skipped := plan(changes)
	var out bytes.Buffer
	for _, s := range sections {
		out.Reset()
		s.writeHeader(&out)
		if err := s.writeBody(&out, content); err != nil {
			return skipped, fmt.Errorf("read %q: %w", s.to, err)
		}
		if _, err := out.WriteTo(w); err != nil {
			return skipped, fmt.Errorf("write patch: %w", err)
		}
	}
	return skipped, nil
}

func (s section) writeHeader(out *bytes.Buffer) {
	fmt.Fprintf(out, "diff --git %s %s\n", quote("a/"+s.from), quote("b/"+s.to))
	switch before, after := gitMode(s.before), gitMode(s.after); {
	case s.before.IsZero():
		fmt.Fprintf(out, "new file mode %s\n", after)
	case s.after.IsZero():
		fmt.Fprintf(out, "deleted file mode %s\n", before)
	case before != after:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", before, after)
	}
	if s.from != s.to {
		fmt.Fprintf(out, "similarity index 100%%\nrename from %s\nrename to %s\n", quote(s.from), quote(s.to))
	}
}

func (s section) writeBody(out *bytes.Buffer, content Content) error {
	if identify(s.before) == identify(s.after) {
		return nil
	}
	before, err := content.read(s.before)
	if err != nil {
		return err
	}
	after, err := content.read(s.after)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "index %x..%x", objectID(s.before, before), objectID(s.after, after))
	if mode := gitMode(s.after); mode == gitMode(s.before) {
		out.WriteString(" " + mode)
	}
	out.WriteByte('\n')
	if isBinary(before) || isBinary(after) {
		writeBinary(out, before, after)
	} else if text, _, _ := hunks(before, after); text != "" {
		fmt.Fprintf(out, "--- %s\n+++ %s\n%s", label("a/"+s.from, s.before), label("b/"+s.to, s.after), text)
	}
	return nil
}

func gitMode(image events.FileState) string {
	switch {
	case image.IsZero():
		return ""
	case image.Kind == events.FileLink:
		return "120000"
	case image.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// objectID returns git's name for content. It is zero for an absent file.
func objectID(image events.FileState, data []byte) []byte {
	if image.IsZero() {
		return make([]byte, sha1.Size)
	}
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", len(data))
	hash.Write(data)
	return hash.Sum(nil)
}

func label(path events.Path, image events.FileState) string {
	if image.IsZero() {
		return "/dev/null"
	}
	return quote(path)
}

// quote writes a path as git reads it. Unlike git it quotes for a space too, so that no header is ambiguous.
func quote(path events.Path) string {
	const special, escapes = "\"\\\t\n\r", `"\tnr`
	var out strings.Builder
	for _, b := range []byte(path) {
		switch i := strings.IndexByte(special, b); {
		case i >= 0:
			out.Write([]byte{'\\', escapes[i]})
		case b < ' ' || b > '~':
			fmt.Fprintf(&out, `\%03o`, b)
		default:
			out.WriteByte(b)
		}
	}
	if strings.ContainsAny(out.String(), ` \`) {
		return `"` + out.String() + `"`
	}
	return out.String()
}
