package cli_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

// withOneLog has all sessions share one block file, and returns its path.
func (m *machine) withOneLog() string {
	m.spool("init", "--shards", "1")
	return filepath.Join(m.root, "data/nats/jetstream/$G/streams/SPOOL_LOG_0/msgs/1.blk")
}

// alter changes a file, and returns its new content.
func (m *machine) alter(path string, change func([]byte) []byte) []byte {
	content, err := os.ReadFile(path)
	m.check(err)
	content = change(content)
	m.check(os.WriteFile(path, content, 0o600))
	return content
}

func (m *machine) damagedSessions() (ids []events.SessionID) {
	for _, s := range decode[projections.Summary](m, m.spool("ls", "--json")) {
		if s.Damage != "" {
			ids = append(ids, s.Session)
		}
	}
	slices.Sort(ids)
	return ids
}

// dataFilesWith returns the files of the data directory that hold some bytes.
func (m *machine) dataFilesWith(text string) (paths []string) {
	m.check(filepath.WalkDir(filepath.Join(m.root, "data"), func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			paths = append(paths, strings.TrimPrefix(path, m.root))
		}
		return err
	}))
	return paths
}

func (m *machine) wantEqual(what string, got, want any) {
	m.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		m.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (m *machine) wantWithin(text, part string) {
	m.Helper()
	if !strings.Contains(text, part) {
		m.Errorf("%q is not in:\n%s", part, text)
	}
}

func TestAFlippedBitAfterAKillCostsOnlyItsSession(t *testing.T) {
	m := newMachine(t).released()
	block := m.withOneLog()
	m.serve(scripted.Script(ledger(2).reply))
	for _, id := range []string{"first", "second"} {
		m.spool("run", "--session", id, id)
	}
	m.touch("hold")
	killed := m.start("run", "--session", "killed", "killed")
	m.await("the command has had its effect", func() bool { return len(m.words("held")) > 0 })
	killed.kill()
	m.check(os.Remove(filepath.Join(m.project, "hold")))
	found := m.alter(block, func(content []byte) []byte { content[200] ^= 1; return content })

	listing := m.start("ls")
	m.wantWithin(listing.exits(0), "damaged")
	m.wantWithin(listing.stderr.String(), "sessions marked as damaged: first")
	m.wantEqual("damaged sessions", m.damagedSessions(), []events.SessionID{"first"})
	m.wantEqual("copies of the block", len(m.dataFilesWith(string(found))), 1)
	m.wantWithin(m.start("audit", "verify").exits(1), "session first")
	m.wantWithin(m.start("doctor").exits(1), "these sessions cannot go on: first")
	m.start("resume", "first").exits(1)
	m.spool("resume", "killed")
	for _, id := range []string{"first", "second", "killed"} {
		m.wantEqual("effects of "+id, m.words(id), []string{"1"})
	}
}

func TestDamageAfterACleanStopIsReported(t *testing.T) {
	t.Parallel()
	lastRecord := func(content []byte) int { return bytes.LastIndex(content, []byte("spool.log.")) - 22 }
	for name, harm := range map[string]func([]byte) []byte{
		"a zeroed page":    func(content []byte) []byte { clear(content[len(content)-4096:]); return content },
		"a damaged length": func(content []byte) []byte { content[lastRecord(content)+2] ^= 1; return content },
		"a cut tail":       func(content []byte) []byte { return content[:lastRecord(content)] },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t).released()
			block := m.withOneLog()
			m.serve(scripted.Script(ledger(3).reply))
			m.spool("run", "--session", "s", "s")
			m.spool("ls")
			m.alter(block, harm)
			m.wantEqual("damaged sessions", m.damagedSessions(), []events.SessionID{"s"})
			m.start("resume", "s").exits(1)
			m.wantEqual("effects", m.words("s"), []string{"1", "2"})
		})
	}
}

func TestThereIsAWayOutOfDamage(t *testing.T) {
	const secret = "q7zk-private-x9vw"
	m := newMachine(t).released()
	block := m.withOneLog()
	m.serve(scripted.Script(ledger(3).reply))
	m.spool("run", "--session", "sound", "sound")
	m.check(os.WriteFile(filepath.Join(m.project, "notes"), []byte(secret), 0o600))
	m.touch("hold")
	killed := m.start("run", "--session", "s", "--system", secret, "s")
	m.await("the command has had its effect", func() bool { return len(m.words("held")) > 0 })
	killed.kill()
	m.check(os.Remove(filepath.Join(m.project, "hold")))
	m.alter(block, func(content []byte) []byte { content[bytes.Index(content, []byte(secret))-1] ^= 1; return content })

	m.start("show", "s").exits(1)
	m.wantWithin(fmt.Sprint(m.dataFilesWith(secret)), "/nats/damaged/")
	m.wantWithin(m.spool("backup", "--json", "all.tar.zst"), `"damaged":1`)
	other := filepath.Join(m.root, "other")
	m.spool("restore", "all.tar.zst", "--data", other)
	m.spool("replay", "sound", "--data", other)
	m.start("resume", "s", "--data", other).exits(1)
	m.wantWithin(m.spool("cancel", "s"), "s cancelled")
	m.spool("erase", "s")
	m.wantEqual("files with the text", m.dataFilesWith(secret), []string(nil))
	m.spool("audit", "verify")
	m.spool("run", "--session", "next", "next")
	m.wantEqual("effects", m.words("s"), []string{"1"})
}
