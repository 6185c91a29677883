package patch

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
)

var oddNames = []string{"a b", " a ", `"q"`, `b\s`, "t\tt", "n\nn", "r\r", "é", "a b/a b", "-x", "\x01\x7f"}

func TestWriteApplies(t *testing.T) {
	needGit(t)
	noise := make([]byte, 5000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	odd := func(prefix string, n node) tree {
		tr := tree{}
		for _, name := range oddNames {
			tr[prefix+strings.ReplaceAll(name, "/", "d/")] = n
		}
		return tr
	}
	for name, c := range map[string]struct {
		before, after tree
		has           string
	}{
		"create":              {nil, tree{"d/a": file("x\n")}, "--- /dev/null\n+++ b/d/a\n@@ -0,0 +1 @@\n+x\n"},
		"edit":                {tree{"a": file("x\ny\n")}, tree{"a": file("x\nz\n")}, "@@ -1,2 +1,2 @@\n x\n-y\n+z\n"},
		"create empty":        {nil, tree{"a": file("")}, "new file mode 100644"},
		"make empty":          {tree{"a": file("x\n")}, tree{"a": file("")}, "+++ b/a\n@@ -1 +0,0 @@"},
		"no final newline":    {tree{"a": file("x\n")}, tree{"a": file("x")}, "+x\n\\ No newline"},
		"CRLF":                {tree{"a": file("x\r\ny\n")}, tree{"a": file("x\r\ny\r\n")}, " x\r\n-y\n+y\r\n"},
		"lone CR":             {tree{"a": file("x\ry\r")}, tree{"a": file("x\rz\r")}, "+x\rz\r\n"},
		"not UTF-8":           {tree{"a": file("\xff\n")}, tree{"a": file("\xfe\n")}, "-\xff\n+\xfe\n"},
		"mode":                {tree{"a": file("x")}, tree{"a": script("x")}, "new mode 100755"},
		"mode and edit":       {tree{"a": file("x")}, tree{"a": script("y")}, "new mode 100755"},
		"create link":         {nil, tree{"a": link("b")}, "new file mode 120000"},
		"retarget link":       {tree{"a": link("b")}, tree{"a": link("c\nd")}, " 120000\n"},
		"file to link":        {tree{"a": file("b")}, tree{"a": link("b")}, "deleted file mode 100644"},
		"file to directory":   {tree{"a": file("x")}, tree{"a/b/c": file("y")}, "+++ b/a/b/c"},
		"link to directory":   {tree{"a": link("x")}, tree{"a/b": link("x")}, "deleted file mode 120000"},
		"rename":              {tree{"a": file("x")}, tree{"b": file("x")}, "rename from a\nrename to b\n"},
		"rename and mode":     {tree{"a": file("\x00")}, tree{"b": script("\x00")}, "rename to b"},
		"rename link":         {tree{"a": link("x")}, tree{"b": link("x")}, "rename to b"},
		"rename below itself": {tree{"a": file("x")}, tree{"a/a": file("x")}, "rename to a/a"},
		"rename and copy":     {tree{"a": file("x")}, tree{"b": file("x"), "c": file("x")}, "+++ b/c"},
		"swap":                {tree{"a": file("x"), "b": file("y")}, tree{"a": file("y"), "b": file("x")}, "+++ b/b"},
		"create binary":       {nil, tree{"a": script(string(noise))}, "GIT binary patch\nliteral 5000\n"},
		"text to binary":      {tree{"a": file("x")}, tree{"a": file("\x00")}, "GIT binary patch"},
		"empty to binary":     {tree{"a": file("")}, tree{"a": file("\x00")}, "index e69de29bb2d1d6434b8b29ae775ad8c2e48c5391.."},
		"odd names, edited":   {odd("", file("x")), odd("", file("y")), `+++ "b/\303\251"`},
		"odd names, empty":    {nil, odd("", file("")), `"b/n\nn"`},
		"odd names, renamed":  {odd("x/", file("x")), odd("", file("x")), `rename to "t\tt"`},
	} {
		t.Run(name, func(t *testing.T) {
			forward, back := written(t, c.before, c.after), written(t, c.after, c.before)
			if !strings.Contains(forward, c.has) {
				t.Errorf("no %q in\n%s", c.has, forward)
			}
			for _, repository := range []bool{false, true} {
				checkApply(t, t.TempDir(), repository, forward, c.before, c.after)
				checkApply(t, t.TempDir(), repository, back, c.after, c.before)
			}
		})
	}
}

func TestWriteAppliesToRandomTrees(t *testing.T) {
	needGit(t)
	base := t.TempDir()
	name := rapid.OneOf(rapid.SampledFrom([]string{"a", "b"}), rapid.SampledFrom(oddNames))
	piece := rapid.SampledFrom([]string{"x\n", "x\n", "y\n", "\n", "z\r\n", "\r", "é", "\xff", "-- a\n", "\\ \n", "1\n2\n3\n4\n5\n6\n7\n"})
	text := rapid.Map(rapid.SliceOfN(piece, 0, 30), func(p []string) string { return strings.Join(p, "") })
	nodes := rapid.OneOf(
		rapid.Map(text, file), rapid.Map(text, script),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) node { return file("\x00" + string(b)) }),
		rapid.Map(rapid.SampledFrom([]string{"x", "x/y", "x \n"}), link),
	)
	put := func(t *rapid.T, tr tree, n node) {
		path := strings.Join(rapid.SliceOfN(name, 1, 3).Draw(t, "path"), "/")
		maps.DeleteFunc(tr, func(other string, _ node) bool {
			return strings.HasPrefix(other, path+"/") || strings.HasPrefix(path, other+"/")
		})
		tr[path] = n
	}
	rapid.Check(t, func(t *rapid.T) {
		before := tree{}
		for _, n := range rapid.SliceOfN(nodes, 0, 10).Draw(t, "before") {
			put(t, before, n)
		}
		after := maps.Clone(before)
		added := rapid.SliceOfN(nodes, 0, 4).Draw(t, "added")
		for _, path := range slices.Sorted(maps.Keys(before)) {
			switch n := before[path]; rapid.SampledFrom([]string{"edit", "move", "replace", "delete", "keep"}).Draw(t, "step") {
			case "edit":
				at := rapid.IntRange(0, len(n.data)).Draw(t, "at")
				n.data = piece.Draw(t, "first") + n.data[:at] + piece.Draw(t, "second") + n.data[at:]
				after[path] = n
			case "move":
				added = append(added, n)
				delete(after, path)
			case "replace":
				after[path] = nodes.Draw(t, "node")
			case "delete":
				delete(after, path)
			}
		}
		for _, n := range added {
			put(t, after, n)
		}
		checkApply(t, base, rapid.Bool().Draw(t, "repository"), written(t, before, after), before, after)
	})
}

func TestWriteSkips(t *testing.T) {
	needGit(t)
	lost, x := node{data: "big", lost: true}, file("x")
	before := tree{"a": lost, "d/a": lost}
	after := tree{"a/b": x, "d": x, "n": lost, "ok": x, "s/.git/HEAD": x, "s/.gitignore": x, "s/.gitmodules": link("x")}
	patch := written(t, before, after, "a", "a/b", "d", "d/a", "n", "s/.git/HEAD", "s/.gitmodules")
	checkApply(t, t.TempDir(), false, patch, before, tree{"a": file("big"), "d/a": file("big"), "ok": x, "s/.gitignore": x})
}

func TestWriteShowsOnlyWhatGitKnows(t *testing.T) {
	var out bytes.Buffer
	skipped, err := Write(&out, []events.Change{
		{Path: "dir", After: events.FileState{Kind: events.FileDir}},
		{Path: "file", Before: events.FileState{Kind: events.FileDir}, After: events.FileState{Kind: events.FileRegular}},
		{Path: "file/empty", Before: events.FileState{Kind: events.FileDir}},
		{Path: "mode", Before: events.FileState{Kind: events.FileRegular, Mode: 0o644}, After: events.FileState{Kind: events.FileRegular, Mode: 0o600}},
		{Path: "pipe", After: events.FileState{Kind: events.FileOther}},
	}, nil)
	if err != nil || out.Len() > 0 || !slices.Equal(skipped, []events.Path{"file", "pipe"}) {
		t.Fatalf("wrote %q, skipped %q, error %v", &out, skipped, err)
	}
}

func TestWriteReturnsErrors(t *testing.T) {
	changes, content := between(nil, tree{"a": file("x")})
	if _, err := Write(io.Discard, changes, func(events.FileState) ([]byte, error) { return nil, io.ErrNoProgress }); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("failed read: %v", err)
	}
	r, w := io.Pipe()
	must(t, r.Close())
	if _, err := Write(w, changes, content); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("failed write: %v", err)
	}
}
