package audit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/spool-runtime/spool/events"
)

func TestTamperingIsFoundAndLocated(t *testing.T) {
	t.Parallel()
	conn := startServer(t)
	edit := func(n int, from, to string) func(*world) {
		return func(w *world) {
			log := w.stored("s")
			log[n] = bytes.Replace(log[n], []byte(from), []byte(to), 1)
			w.replace("s", log)
		}
	}
	keep := func(list ...int) func(*world) {
		return func(w *world) {
			var kept [][]byte
			for _, n := range list {
				kept = append(kept, w.stored("s")[n])
			}
			w.replace("s", kept)
		}
	}
	for _, c := range []struct {
		name          string
		tamper        func(*world)
		alone, sealed string
	}{
		{"more events", func(w *world) { w.add("s", say("later")); w.chat("new", "word") }, "", ""},
		{"a changed byte", edit(1, "word0", "ward0"), "s:3 changed", "s:3 changed"},
		{"a byte that breaks the encoding", edit(2, "\xa5word1", "\xc1word1"), "s:5 changed", "s:5 changed"},
		{"a changed byte in the last commit", edit(3, "word2", "ward2"), "", "s:7 rewritten"},
		{"a changed byte in the sealed commit", func(w *world) { w.add("s", say("later")); edit(3, "word2", "ward2")(w) }, "s:7 changed", "s:7 changed"},
		{"a removed commit", keep(0, 1, 3), "s:5 gap", "s:5 gap"},
		{"a removed start", keep(1, 2, 3), "s:1 gap", "s:1 gap"},
		{"a repeated commit", keep(0, 1, 1, 2, 3), "s:5 changed", "s:5 changed"},
		{"a cut tail", keep(0, 1), "", "s:5 cut"},
		{"a removed session", keep(), "", "s:1 missing"},
		{"a full rewrite", func(w *world) { keep()(w); w.chat("s", "lie"); w.add("s", say("later")) }, "", "s:7 rewritten"},
		{"another session's log", func(w *world) { w.replace("s", w.stored("other")) }, "s:1 changed", "s:1 changed"},
		{"an erasure", func(w *world) { w.erase("s") }, "s:9 erased", "s:9 erased"},
		{"an erasure after more events", func(w *world) { w.add("s", say("later")); w.erase("s") }, "s:10 erased", "s:10 erased"},
		{"an erasure with no purge", func(w *world) { w.add("s", events.SessionErased{}) }, "s:9 erased in part", "s:9 erased in part"},
		{"an erasure that hides a cut", func(w *world) { keep(0, 1)(w); w.erase("s") }, "s:5 erased", "s:6 cut"},
		{"an erasure that hides a change", func(w *world) { edit(3, "word2", "ward2")(w); w.erase("s") }, "s:9 erased", "s:9 rewritten"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, conn, 2)
			w.chat("s", "word")
			w.chat("other", "word")
			seal := w.seal(nil)
			c.tamper(w)
			equal(t, "with no seal", w.verify(""), c.alone)
			equal(t, "with the seal", w.verify("", seal), c.sealed)
			equal(t, "the session by itself", w.verify("s", seal), c.sealed)
			equal(t, "against the next seal", w.verify("", w.seal(&seal)), c.sealed)
		})
	}
}

// withFile adds a commit that names a file's content, which decoding does not read.
func (w *world) withFile(id events.SessionID, content string) events.Hash {
	name := must(w.PutBlob(w.ctx, []byte(content)))
	w.add(id, events.CheckpointStaged{Change: events.Change{Path: "f", After: events.FileState{Kind: events.FileRegular, Blob: name}}})
	return name
}

func (w *world) fork(id, source events.SessionID, at events.Head) {
	w.add(id, events.SessionStarted{Kind: events.KindAgent, Root: id, Fork: &events.Point{Session: source, Seq: at.Seq, Commit: at.Hash}})
}

func TestBlobsAndSourcesAreChecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, startServer(t), 2)
	w.chat("text", "word")
	w.add("text", say(longText))
	w.chat("file", "word")
	file := w.withFile("file", "content")
	w.fork("fork", "source", w.chat("source", "word"))
	w.chat("parent", "word")
	w.add("child", events.SessionStarted{Kind: events.KindAgent, Root: "parent", Parent: "parent", Portable: &events.Portable{Parent: "parent", At: 8}})
	equal(t, "at first", w.verify(""), "")
	w.replace("parent", nil)
	equal(t, "a portable child by itself", w.verify("child"), "child:1 fork_source")

	subject := func(name events.Hash) string { return fmt.Sprintf("spool.blob.%s.%s.0", w.Namespace(), name) }
	other := must(must(w.js.Stream(w.ctx, "SPOOL_BLOBS")).GetLastMsgForSubject(w.ctx, subject(events.Sum([]byte(longText)))))
	w.purge("SPOOL_BLOBS", other.Subject)
	must(w.js.PublishMsg(w.ctx, &nats.Msg{Subject: subject(file), Data: other.Data, Header: nats.Header{"Spool-Pieces": {"1"}}}))
	w.replace("source", w.stored("source")[:3])
	equal(t, "afterwards", w.verify(""), "file:9 blob, text:9 blob, child:1 fork_source, fork:1 fork_source")
}

func TestSealsProveOnlyWhatATrustedKeySigned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, startServer(t), 1)
	w.chat("s", "word")
	first := w.seal(nil)
	second := w.seal(&first)
	var file strings.Builder
	ok(t, second.Write(&file))

	read := must(ReadSeal(strings.NewReader("\uFEFF"+strings.ReplaceAll(file.String(), "\n", "\r\n")), testPublic))
	equal(t, "the digest with a BOM and CRLF", read.Digest(), second.Digest())
	equal(t, "both in order", w.verify("", first, read), "")

	refused := func(what string, err error) {
		if _, ok := errors.AsType[*SealError](err); !ok {
			t.Errorf("%s: got %v", what, err)
		}
	}
	for from, to := range map[string]string{
		`"seq": 8`: `"seq": 6`, `"session": "s"`: `"session": "t"`, `"time": "2`: `"time": "1`, `"namespace": "`: `"namespace": "x`, `"previous"`: `"none"`,
	} {
		_, err := ReadSeal(strings.NewReader(strings.Replace(file.String(), from, to, 1)), testPublic)
		refused("a change of "+from, err)
	}
	_, err := ReadSeal(strings.NewReader(file.String()), slices.Repeat([]byte{1}, len(testPublic)))
	refused("another key", err)
	_, err = Verify(w.ctx, w.Store, "", second, first)
	refused("seals out of order", err)
	_, err = Verify(w.ctx, newWorld(t, w.conn, 1).Store, "", first)
	equal(t, "another namespace is refused", errors.Is(err, events.ErrInvalid), true)
}

// BenchmarkVerify has 100 sessions whose commits hold two events of 1 KiB.
func BenchmarkVerify(b *testing.B) {
	for _, commits := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint(commits), func(b *testing.B) {
			w := newWorld(b, startServer(b), 4)
			event := events.Event{Time: time.Now(), Data: say(strings.Repeat("x", 1024))}
			for n := range 100 {
				log := must(w.Log(events.SessionID(fmt.Sprint("s", n))))
				for range commits / 100 {
					ok(b, log.Append(w.ctx, "writer", 1, []events.Event{event, event}))
				}
			}
			var report Report
			for b.Loop() {
				report = must(Verify(w.ctx, w.Store, ""))
			}
			equal(b, "events", report.Events, uint64(2*commits))
			b.ReportMetric(float64(report.Events)*float64(b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
