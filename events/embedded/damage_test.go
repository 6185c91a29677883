package embedded

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/internal/blockfile"
	"github.com/spool-runtime/spool/events/stream"
)

func say(t *testing.T, log *stream.Log, texts ...string) {
	t.Helper()
	var list []events.Event
	for _, text := range texts {
		list = append(list, events.Event{Time: time.Now(), Data: events.UserMessage{Text: events.Text(text)}})
	}
	check(t, log.Append(t.Context(), "writer", 1, list))
}

// fillBlock appends more than a block holds.
func fillBlock(t *testing.T, log *stream.Log) {
	texts := make([]string, 16)
	for i := range texts {
		texts[i] = strings.Repeat("x", 30<<10)
	}
	for range 18 {
		say(t, log, texts...)
	}
}

func logFiles(data string) blockfile.Stream {
	return streamIn(streamsDir(filepath.Join(data, "nats")), logPrefix+"0")
}

func alter(t *testing.T, path string, change func([]byte) []byte) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	content = change(content)
	check(t, os.WriteFile(path, content, 0o600))
	return content
}

// alterUnseen changes a file as a failing disk does: the manifest still holds.
func alterUnseen(t *testing.T, data, path string, change func([]byte) []byte) []byte {
	content := alter(t, path, change)
	files := verifiedNow(filepath.Join(data, "nats"))
	encoded, err := json.Marshal(files)
	check(t, errors.Join(err, os.WriteFile(manifestPath(filepath.Join(data, "nats")), encoded, 0o600)))
	return content
}

// wantDamaged checks which of the sessions cannot be read to their end.
func wantDamaged(t *testing.T, n *Node, sessions map[events.SessionID]bool) {
	t.Helper()
	got := map[events.SessionID]bool{}
	for id := range sessions {
		err := openLog(t, n, id).Read(t.Context(), func(events.Commit) error { return nil })
		got[id] = errors.Is(err, events.ErrCorrupt)
		if !got[id] {
			check(t, err)
		}
	}
	if diff := cmp.Diff(sessions, got); diff != "" {
		t.Errorf("damaged sessions (-want +got):\n%s", diff)
	}
}

func incidents(t *testing.T, n *Node, want int) []Incident {
	t.Helper()
	all, err := n.Inspect(t.Context())
	if len(all) != want || err != nil {
		t.Fatalf("got the incidents %v (%v), want %d", all, err, want)
	}
	return all
}

func TestATornWriteIsNotDamage(t *testing.T) {
	for name, torn := range map[string]func(record []byte) []byte{
		"half a record": func(record []byte) []byte { return record[:len(record)/2] },
		"half a prefix": func(record []byte) []byte { return record[:9] },
		"an empty end":  func(record []byte) []byte { clear(record[len(record)-600:]); return record },
		"only zeros":    func(record []byte) []byte { clear(record); return record },
	} {
		t.Run(name, func(t *testing.T) {
			live, data := t.TempDir(), filepath.Join(t.TempDir(), "image")
			log := openLog(t, open(t, live), "s")
			say(t, log, "acknowledged")
			check(t, os.CopyFS(data, os.DirFS(live)))
			say(t, log, strings.Repeat("never acknowledged ", 100))
			contents, err := logFiles(live).Block(1).Read()
			check(t, err)
			alter(t, logFiles(data).Block(1).Path, func(block []byte) []byte { return append(block, torn(contents.Records[1].Raw)...) })

			n := open(t, data)
			incidents(t, n, 0)
			log = openLog(t, n, "s")
			check(t, log.SeekEnd(t.Context()))
			say(t, log, "it goes on")
			wantDamaged(t, n, map[events.SessionID]bool{"s": false})
		})
	}
}

func TestLossesThatTheJournalLacksAreFoundToo(t *testing.T) {
	data := t.TempDir()
	n := open(t, data)
	ended, running, later := openLog(t, n, "ended"), openLog(t, n, "running"), openLog(t, n, "later")
	check(t, ended.Append(t.Context(), "writer", 1, []events.Event{{Time: time.Now(), Data: events.SessionReleased{}}}))
	say(t, running, "first")
	say(t, running, "the lost one")
	say(t, later, "after the loss")
	n.Close()
	check(t, os.RemoveAll(witnessDir(n.dir)))
	alter(t, logFiles(data).Block(1).Path, func(block []byte) []byte { block[bytes.Index(block, []byte("the lost one"))] ^= 1; return block })

	n = open(t, data)
	wantDamaged(t, n, map[events.SessionID]bool{"ended": false, "running": true, "later": false})
	if found := incidents(t, n, 1)[0]; len(found.Losses) != 1 {
		t.Errorf("the incident is %v", found)
	}
}

func TestACleanStopNeedsNoInspection(t *testing.T) {
	data := t.TempDir()
	for _, id := range []events.SessionID{"a", "b"} {
		n := open(t, data)
		say(t, openLog(t, n, id), "something")
		n.Close()
		h, err := n.startFromManifest()
		if h == nil {
			t.Fatalf("the manifest does not hold after session %s (%v)", id, err)
		}
		h.stop()
		if takeManifest(n.dir) != nil {
			t.Error("a host that did not stop cleanly left a manifest")
		}
	}
}

func TestLong_DamageInOlderBlocks(t *testing.T) {
	template := t.TempDir()
	n := open(t, template)
	long, filler := openLog(t, n, "long"), openLog(t, n, "filler")
	say(t, openLog(t, n, "early"), "in the first block")
	// The block before the one that is damaged uses up what a start verifies.
	fillBlock(t, filler)
	say(t, long, "its start")
	within := openLog(t, n, "inside")
	say(t, within, "all of it")
	say(t, within, "in one block")
	blocks, err := logFiles(template).Blocks()
	check(t, err)
	middle := blocks[len(blocks)-1].Number
	fillBlock(t, filler)
	say(t, long, "its end")
	forgetDuplicates(t, n)
	n.Close()
	prepare := func(t *testing.T) (data, block string) {
		data = filepath.Join(t.TempDir(), "data")
		check(t, os.CopyFS(data, os.DirFS(template)))
		return data, logFiles(data).Block(middle).Path
	}
	inside := func(block []byte) int { return bytes.LastIndex(block, []byte("default.inside")) }

	t.Run("deleted", func(t *testing.T) {
		data, block := prepare(t)
		check(t, os.Remove(block))
		n := open(t, data)
		wantDamaged(t, n, map[events.SessionID]bool{"early": false, "long": true, "inside": true})
		incidents(t, n, 1)
	})
	t.Run("a bit that the running host finds", func(t *testing.T) {
		data, block := prepare(t)
		alterUnseen(t, data, block, func(block []byte) []byte { block[inside(block)+100] ^= 1; return block })
		n := open(t, data)
		n.mu.Lock()
		n.host.nextVerification, n.host.files[block] = time.Time{}, fileState{}
		n.mu.Unlock()
		eventually(t, "it is reported", func() bool { found, _ := readIncidents(n.dir); return len(found) > 0 })
		wantDamaged(t, n, map[events.SessionID]bool{"early": false, "long": false, "inside": true})
	})
	t.Run("a bit that only a check finds", func(t *testing.T) {
		data, block := prepare(t)
		alterUnseen(t, data, block, func(block []byte) []byte { block[inside(block)+100] ^= 1; return block })
		n := open(t, data)
		incidents(t, n, 1)
		wantDamaged(t, n, map[events.SessionID]bool{"early": false, "long": false, "inside": true})
	})
}
