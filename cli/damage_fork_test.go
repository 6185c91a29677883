package cli_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

func TestADamagedSessionCanBeForkedInItsSoundPart(t *testing.T) {
	m := newMachine(t).released()
	block := m.withOneLog()
	m.serve(scripted.Script(ledger(3).reply))
	m.spool("run", "--session", "s", "s")
	// The second call has been started, and its receipt is gone.
	m.alter(block, func(content []byte) []byte { return content[:bytes.LastIndex(content, []byte("tool.finished"))] })
	m.start("fork", "s").exits(1)
	m.start("fork", "s", "--turn", "3").exits(1)
	m.start("run", "--session", "s", "s").exits(1)
	m.spool("fork", "s", "--turn", "2", "--session", "shared", "--share-tree")
	m.spool("resume", "shared")
	m.spool("fork", "s", "--turn", "1", "--session", "again", "--tree", filepath.Join(m.root, "tree"))
	m.spool("resume", "again")
	written, err := os.ReadFile(filepath.Join(m.root, "tree", "s"))
	m.check(err)
	m.wantEqual("the fork's file", string(written), "1\n2\n")
	m.wantEqual("the source's file", m.words("s"), []string{"1", "2"})
}
