package runners_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/tools"
)

var damageSeed = flag.Uint64("damage-seed", 1, "the seed of the sweep of damage")

// embed opens a runtime on an embedded store.
func (w *world) embed(data string) *process {
	c := w.config
	c.Data, c.Shards, c.Models, c.Tools, c.Actor = data, 2, w.models, w.tools, "user:test"
	p := &process{world: w, Runtime: must(runners.Open(w.ctx, c))}
	p.stop = sync.OnceFunc(p.Close)
	w.t.Cleanup(p.stop)
	return p
}

func (p *process) listed(data string) map[events.SessionID]projections.Summary {
	db := must(store.Open(p.world.ctx, filepath.Join(data, "projections"), p.Store(), store.Options{}))
	defer db.Close()
	all := map[events.SessionID]projections.Summary{}
	for _, summary := range must(db.Sessions()) {
		all[summary.Session] = summary
	}
	return all
}

// effects counts the calls of a tool that must not run twice, by the name in their arguments.
type effects struct {
	mu     sync.Mutex
	counts map[string]int
}

func (e *effects) tool() tools.Tool {
	type arguments struct {
		Name string `json:"name"`
	}
	return tools.New(tools.Spec{Name: "effect", Effect: tools.Once}, func(_ context.Context, _ tools.Call, args arguments) (string, error) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.counts[args.Name]++
		if strings.HasPrefix(args.Name, "large") { // it goes to a blob
			return strings.Repeat(args.Name+" ", events.InlineLimit/5), nil
		}
		return "done", nil
	})
}

// replace returns the counts so far.
func (e *effects) replace(counts map[string]int) (before map[string]int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	before, e.counts = e.counts, maps.Clone(counts)
	return before
}

// storeImage is a copy of a data directory, and what was true when it was taken.
type storeImage struct {
	dir     string
	logs    map[events.SessionID][]events.Event
	effects map[string]int
}

const sweptRegister stream.Register = "some.value"

// takeImage returns a store with finished, running and queued sessions, as kill -9 leaves it.
func takeImage(w *world, g *gate, done *effects) storeImage {
	data := filepath.Join(w.t.TempDir(), "data")
	p := w.embed(data)
	effect := func(name string) runners.Task {
		return taskOf(events.SessionID(strings.TrimRight(name, "0123456789")), "", toolCall("effect", "name", name))
	}
	stop := p.serve(runners.ServeOptions{})
	must(p.Submit(w.ctx, effect("pooled"), ""))
	p.wait("pooled")
	stop()
	for _, name := range []string{"a1", "b1", "large1", "a2", "c1", "b2"} {
		must(p.Run(w.ctx, effect(name)))
	}
	must(p.Store().Swap(w.ctx, sweptRegister, must(p.Store().Swap(w.ctx, sweptRegister, 0, []byte("old"))), []byte("new")))
	must(p.Submit(w.ctx, effect("queued"), ""))
	p.listed(data)

	running, interrupt := context.WithCancel(w.ctx)
	var run sync.WaitGroup
	run.Go(func() {
		_, _ = p.Run(running, taskOf("running", "", toolCall("effect", "name", "running"), toolCall("gate")))
	})
	<-g.entered
	image := storeImage{dir: filepath.Join(w.t.TempDir(), "image"), logs: map[events.SessionID][]events.Event{}}
	for _, id := range []events.SessionID{"pooled", "a", "b", "c", "large", "running", "queued"} {
		image.logs[id] = p.log(id)
	}
	must(0, os.CopyFS(image.dir, os.DirFS(data)))
	image.effects = done.replace(map[string]int{})
	interrupt()
	run.Wait()
	p.stop()
	return image
}

// harm is one way to damage a file. It returns the new content, or nil to delete the file.
type harm struct {
	name  string
	apply func(content []byte, random *rand.Rand) []byte
}

// recordStarts returns the offsets of a block's records.
func recordStarts(block []byte) (starts []int) {
	for at := 0; at < len(block); at += int(binary.LittleEndian.Uint32(block[at:]) &^ (1 << 31)) {
		starts = append(starts, at)
	}
	return starts
}

func anyRecord(block []byte, random *rand.Rand) int {
	starts := recordStarts(block)
	return starts[random.IntN(len(starts))]
}

func flipIn(name string, from, to func(size int) int) harm {
	return harm{"a flipped bit " + name, func(content []byte, random *rand.Rand) []byte {
		size := len(content)
		content[from(size)+random.IntN(max(to(size)-from(size), 1))] ^= 1 << random.IntN(8)
		return content
	}}
}

func thirds(n int) func(int) int { return func(size int) int { return size * n / 3 } }

var (
	anyFileHarms = []harm{
		flipIn("anywhere", thirds(0), thirds(3)),
		{"deleted", func([]byte, *rand.Rand) []byte { return nil }},
	}
	blockHarms = []harm{
		flipIn("early", thirds(0), thirds(1)),
		flipIn("in the middle", thirds(1), thirds(2)),
		flipIn("in the last record", func(size int) int { return max(size-60, 0) }, thirds(3)),
		{"a zeroed page", func(block []byte, random *rand.Rand) []byte {
			from := random.IntN(len(block)) &^ 4095
			clear(block[from:min(from+4096, len(block))])
			return block
		}},
		{"a damaged length", func(block []byte, random *rand.Rand) []byte {
			block[anyRecord(block, random)+random.IntN(4)] ^= 1 << random.IntN(8)
			return block
		}},
		{"cut in a record", func(block []byte, random *rand.Rand) []byte { return block[:random.IntN(len(block))] }},
		{"cut between records", func(block []byte, random *rand.Rand) []byte { return block[:anyRecord(block, random)] }},
		{"deleted", func([]byte, *rand.Rand) []byte { return nil }},
	}
)

// storeFiles returns the files of the embedded server that have content, relative to the data directory.
func storeFiles(data string) (files []string) {
	must(0, fs.WalkDir(os.DirFS(data), "nats", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && must(entry.Info()).Size() > 0 && entry.Name() != "ballast" {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func TestLong_DamageToAnyFileIsReportedOrHarmless(t *testing.T) {
	t.Parallel()
	t.Run("after kill -9", func(t *testing.T) { sweepDamage(t, false) })
	t.Run("after a clean stop", func(t *testing.T) { sweepDamage(t, true) })
}

func sweepDamage(t *testing.T, stopsCleanly bool) {
	t.Parallel()
	g, done := newGate(), &effects{counts: map[string]int{}}
	w := newWorld(t, obeying, done.tool(), g.tool(tools.Once))
	image := takeImage(w, g, done)
	close(g.open)
	random := rand.New(rand.NewPCG(*damageSeed, 0))
	prepare := func() string {
		data := filepath.Join(t.TempDir(), "data")
		must(0, os.CopyFS(data, os.DirFS(image.dir)))
		if stopsCleanly {
			w.embed(data).stop()
		}
		return data
	}
	trials, reported := 0, 0
	for _, file := range storeFiles(prepare()) {
		isBlock, harms := filepath.Ext(file) == ".blk", blockHarms
		if !isBlock {
			harms = []harm{anyFileHarms[random.IntN(len(anyFileHarms))]}
		}
		for _, harm := range harms {
			data := prepare()
			path := filepath.Join(data, file)
			if content := harm.apply(must(os.ReadFile(path)), random); content == nil {
				must(0, os.Remove(path))
			} else {
				must(0, os.WriteFile(path, content, 0o600))
			}
			lost, err := checkDamaged(w, data, image, done)
			if err != nil {
				t.Errorf("%s: %s: %v", file, harm.name, err)
			}
			if lost && !isBlock {
				t.Errorf("%s: %s: a loss was reported, and no message is gone", file, harm.name)
			}
			trials++
			if lost {
				reported++
			}
			must(0, os.RemoveAll(data))
		}
	}
	t.Logf("%d trials, of which %d lost something", trials, reported)
	if reported == 0 {
		t.Error("no trial lost anything")
	}
}

// checkDamaged opens a damaged store, and runs all that can be run. It reports whether a loss was reported.
func checkDamaged(w *world, data string, image storeImage, done *effects) (lost bool, faults error) {
	fault := func(format string, args ...any) { faults = errors.Join(faults, fmt.Errorf(format, args...)) }
	done.replace(image.effects)
	p := w.embed(data)
	defer p.stop()
	listed, report := p.listed(data), must(p.Verify(w.ctx, ""))
	hasFault := func(id events.SessionID) bool {
		return slices.ContainsFunc(report.Faults, func(f runners.Fault) bool { return f.Session == id })
	}
	value, _, _ := p.Store().Load(w.ctx, sweptRegister)
	if string(value) != "new" && !hasFault("") {
		fault("the register has %q, and no loss is reported", value)
	}
	var sound []events.SessionID
	for id, log := range image.logs {
		if damaged := listed[id].Damage != ""; damaged != hasFault(id) {
			fault("session %s is listed with the damage %q, and verify finds %v", id, listed[id].Damage, report.Faults)
		} else if !damaged {
			sound = append(sound, id)
			if diff := cmp.Diff(string(must(json.Marshal(log))), string(must(json.Marshal(p.log(id))))); diff != "" {
				fault("session %s passes for sound:\n%s", id, diff)
			}
		}
	}
	stop := p.serve(runners.ServeOptions{})
	if slices.Contains(sound, "queued") {
		p.wait("queued")
	}
	for id := range image.logs {
		summary, err := p.Resume(w.ctx, runners.Task{Session: id})
		if slices.Contains(sound, id) && summary.Status != events.StatusCompleted {
			fault("sound session %s is %s (%v)", id, summary.Status, err)
		} else if !slices.Contains(sound, id) && !errors.Is(err, events.ErrCorrupt) {
			fault("resuming damaged session %s gave %v", id, err)
		}
	}
	must(p.Run(w.ctx, taskOf("new", "", toolCall("effect", "name", "new"))))
	stop()
	for name, times := range done.replace(image.effects) {
		if times != 1 {
			fault("effect %s happened %d times", name, times)
		}
	}
	return len(report.Faults) > 0, faults
}

// spoil flips a bit of a text where it first is in a block of the streams whose names match.
func spoil(data, streams, text string) {
	for _, path := range must(filepath.Glob(filepath.Join(data, "nats/jetstream/$G/streams", streams, "msgs/*.blk"))) {
		block := must(os.ReadFile(path))
		if at := bytes.Index(block, []byte(text)); at >= 0 {
			block[at] ^= 1
			must(0, os.WriteFile(path, block, 0o600))
			return
		}
	}
	panic("no block has " + text)
}

func TestATreeWithADamagedChildCanBeCancelledAndErased(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newNursery(t, obeying, g.tool(tools.Once))
	live, data := w.embed(w.data), filepath.Join(t.TempDir(), "data")
	must(live.Submit(w.ctx, taskOf("s", t.TempDir(), delegate(toolCall("gate"))), ""))
	stop := live.serve(runners.ServeOptions{})
	<-g.entered
	child := live.children("s")[0]
	w.eventually("the parent rests", func() bool { return !must(live.Session("s").State(w.ctx)).Owned })
	must(0, os.CopyFS(data, os.DirFS(w.data)))
	close(g.open)
	stop()

	spoil(data, "SPOOL_LOG_*", ".default."+string(child))
	p := w.embed(data)
	p.eraseGives("s", runners.EraseOptions{}, events.CodeSessionRunning)
	must(p.Session("s").Cancel(w.ctx, client.Options{}))
	must(0, p.Settle(w.ctx, "s"))
	equal(t, "the parent", must(p.Session("s").Summary(w.ctx)).Status, events.StatusCancelled)
	equal(t, "the child's commands", len(must(p.Store().Inbox(w.ctx, child, 0))), 0)

	must(0, p.Hold(w.ctx, child, "evidence"))
	p.eraseGives(child, runners.EraseOptions{}, "session_held")
	must(0, p.Release(w.ctx, child))
	must(p.Erase(w.ctx, child, runners.EraseOptions{}))
	must(p.Erase(w.ctx, "s", runners.EraseOptions{}))
	report := must(p.Verify(w.ctx, ""))
	equal(t, "faults", len(report.Faults), 0)
	equal(t, "erased sessions", len(report.Erased), 2)
}

func TestEmbeddedEraseAndCollectBesideARun(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newNursery(t, obeying, g.tool(tools.Once))
	host, guest := w.embed(w.data), w.embed(w.data)
	var running sync.WaitGroup
	running.Go(func() { host.do("bystander", "", toolCall("gate")) })
	<-g.entered
	for name, remove := range map[events.SessionID]func(events.SessionID){
		"erased":    func(id events.SessionID) { must(guest.Erase(w.ctx, id, runners.EraseOptions{})) },
		"collected": func(events.SessionID) { must(host.Collect(w.ctx, runners.CollectOptions{})) },
	} {
		host.do(name, t.TempDir(), write("small", erasedMarker))
		host.do(name, "", write("large", erasedMarker+strings.Repeat(" filler", 6000)))
		found := fmt.Sprint(filesHolding(w.data, erasedMarker))
		for _, place := range []string{"SPOOL_LOG", "SPOOL_BLOBS", "SPOOL_INBOX"} {
			contains(t, "to begin with", events.Text(found), place)
		}
		remove(name)
		equal(t, "files of the session that was "+string(name), fmt.Sprint(filesHolding(w.data, erasedMarker)), "[]")
	}
	close(g.open)
	running.Wait()
	equal(t, "the bystander's call", outcomes(guest.log("bystander")), "[ok]")
	equal(t, "faults", len(must(guest.Verify(w.ctx, "")).Faults), 0)
	equal(t, "incidents", len(must(guest.Incidents(w.ctx))), 0)
}
