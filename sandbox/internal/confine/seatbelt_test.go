package confine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSeatbeltProfile(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	data := filepath.Join(root, `da"ta) (allow default`)
	work := filepath.Join(data, "work")
	if err := os.MkdirAll(filepath.Join(work, ".git", "hooks"), 0o755); err != nil {
		t.Fatal(err)
	}
	p, err := newPlan(View{
		Writable: []string{work},
		Frozen:   []string{filepath.Join(work, ".git/hooks"), filepath.Join(work, ".spool/agents")},
		Hidden:   []string{data},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := strings.NewReplacer(seatbeltBase, "BASE\n", data, "DATA").Replace(strings.Join(seatbeltArguments(p), "\n"))
	const want = `-D
P0=DATA
-D
P1=DATA/work
-D
P2=DATA/work/.git/hooks
-D
P3=DATA/work/.git
-D
P4=DATA/work/.spool
-D
P5=DATA/work/.spool/agents
-p
BASE
(deny file-read* file-write* file-link network-bind network-outbound (subpath (param "P0")))
(allow file-read-metadata (literal (param "P0")))
(allow file-read* file-write* file-link network-bind network-outbound (subpath (param "P1")))
(deny file-write-unlink (literal (param "P1")))
(allow file-read* (subpath (param "P2")))
(deny file-write* file-link network-bind network-outbound (subpath (param "P2")))
(deny file-write-unlink file-write-create (literal (param "P3")))
(deny file-write* file-link network-bind network-outbound (literal (param "P4")))
(deny file-write* file-link network-bind network-outbound (subpath (param "P5")))
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
