package rundir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/runners/internal/plainjson"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func newStore(t testing.TB) *stream.Store {
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	check(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	conn, err := nats.Connect("", nats.InProcessServer(s), nats.Timeout(time.Minute))
	check(t, err)
	t.Cleanup(conn.Close)
	store, err := stream.Open(t.Context(), conn, stream.Options{Shards: 1})
	check(t, err)
	t.Cleanup(store.Close)
	return store
}

// parent writes one session's log, and reads its directory.
type parent struct {
	testing.TB
	store *stream.Store
	id    events.SessionID
	log   *stream.Log
	dirs  *Dirs
}

func newParent(t testing.TB, store *stream.Store, id events.SessionID, first ...events.Payload) *parent {
	log, err := store.Log(id)
	check(t, err)
	p := &parent{t, store, id, log, New(t.TempDir())}
	p.add(first...)
	return p
}

func supervisor(t testing.TB, request events.Text) *parent {
	return newParent(t, newStore(t), "p", events.SessionStarted{Kind: events.KindAgent}, events.UserMessage{Text: request})
}

func (p *parent) add(list ...events.Payload) {
	p.Helper()
	var all []events.Event
	for _, data := range list {
		all = append(all, events.Event{Time: time.Unix(1, 0), Actor: "user:u", Data: data})
	}
	check(p, p.log.Append(p.Context(), "r", 0, all))
}

func (p *parent) sync() {
	p.Helper()
	check(p, p.dirs.Sync(p.Context(), p.store, p.id))
}

// restart stands for another process on the same root.
func (p *parent) restart() { p.dirs = New(p.dirs.root) }

func (p *parent) path(rel string) string {
	return filepath.Join(p.dirs.Host(p.store.Namespace(), p.id), rel)
}

func (p *parent) read(rel string) string {
	p.Helper()
	text, err := os.ReadFile(p.path(rel))
	check(p, err)
	return string(text)
}

type manifest struct {
	Kind, Label string
	Paths       map[string]string
	Sources     []source
	Plans       []plan
	Agents      []worker
}

func (p *parent) manifest() (m manifest) {
	p.Helper()
	check(p, json.Unmarshal([]byte(p.read(manifestFile)), &m))
	return m
}

func (p *parent) tree() map[string]string {
	files := map[string]string{}
	check(p, fs.WalkDir(os.DirFS(p.path(".")), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[name] = p.read(name)
		}
		return err
	}))
	return files
}

func reply(text events.Text, prompts ...string) events.AssistantMessage {
	blocks := events.Blocks{{Kind: events.BlockText, Text: text}}
	for _, prompt := range prompts {
		blocks = append(blocks, events.Block{Kind: events.BlockCall, Tool: "agent", Arguments: events.JSON(plainjson.Of(map[string]string{"prompt": prompt}))})
	}
	return events.AssistantMessage{Blocks: blocks}
}

func child(n int) events.SessionID { return events.SessionID(fmt.Sprint("c", n)) }
func folder(n int) string          { return string(Task("", child(n))) }
func brief(n int) string           { return folder(n) + "/" + briefName }

func started(n, call int) events.ChildStarted {
	return events.ChildStarted{Child: child(n), Kind: events.KindAgent, Call: call, Task: Task("", child(n))}
}

func reported(n int, seq uint64, status events.Status) events.ChildReported {
	return events.ChildReported{Child: child(n), Seq: seq, Status: status}
}

func TestASupervisorsDirectory(t *testing.T) {
	t.Parallel()
	request := "\uFEFF fix <it>\r\n\xff" + strings.Repeat("long ", 10_000)
	p := supervisor(t, events.Text(request))
	p.add(reply("I will look first."), reply("Split in two.", "one", "two"))
	p.sync()
	_, err := os.Stat(p.path("."))
	equal(t, errors.Is(err, fs.ErrNotExist), true)

	p.add(started(1, 1), started(2, 0))
	p.sync()
	equal(t, p.read(requestFile), request)
	equal(t, p.read(brief(1))+p.read(brief(2)), "twoone")

	p.add(reported(1, 2, events.StatusFailed), reported(1, 1, events.StatusWaiting), reported(2, 1, events.StatusCompleted))
	p.add(events.UserMessage{Text: "also this"}, reply("Again.", "more"), started(2, 0))
	p.sync()
	equal(t, p.read(requestFile), request+followUp+"also this")
	equal(t, p.read(supervisorFile), "Split in two.")
	equal(t, p.read(brief(2)), "one"+followUp+"more")
	m := p.manifest()
	equal(t, m.Kind, "shared-run-workspace")
	equal(t, m.Plans[0].Status, "seeded")
	equal(t, len(m.Agents), 2)
	equal(t, m.Agents[0].Status+" "+m.Agents[1].Status, "failed running")
	equal(t, m.Agents[0].Folder, "/run/spool/agents/general/c1")
	for _, name := range m.Paths {
		rel, _, _ := Resolve(name)
		_, err := os.Stat(p.path(rel))
		check(t, err)
	}

	stepwise, host := p.tree(), p.dirs.root
	p.dirs = New(t.TempDir())
	p.sync()
	equal(t, maps.Equal(p.tree(), stepwise), true)
	equal(t, strings.Contains(fmt.Sprint(stepwise), host), false)
}

func TestAWorkflowsDirectory(t *testing.T) {
	t.Parallel()
	p := newParent(t, newStore(t), "w", events.SessionStarted{Kind: events.KindWorkflow}, events.WorkflowStarted{
		Name: "review", Source: "return 1", Args: `{"n": 1}`, Meta: `{"description":"Review it","phases":[{"title":"A","detail":"first"},{"title":"B"}]}`,
	}, events.WorkflowPhase{Title: "A"}, events.WorkflowCalled{Prompt: "zero"}, events.WorkflowCalled{Call: 1, Prompt: "one"})
	p.add(started(1, 1), started(0, 0), events.ChildStarted{Child: "nested", Kind: events.KindWorkflow, Call: 2})
	p.sync()
	p.add(events.WorkflowPhase{Title: "C"})
	p.sync()
	equal(t, p.read(brief(0))+p.read(brief(1)), "zeroone")
	equal(t, p.read(supervisorFile), "Review it")
	equal(t, strings.Contains(p.read(requestFile), `{"n": 1}`), true)
	equal(t, strings.Contains(p.read(inventoryFile), "/run/spool/sources/args.json | json | 8"), true)
	equal(t, p.read("plans/01_phase.md"), "# A\n\nfirst")
	m := p.manifest()
	equal(t, fmt.Sprint(m.Label, " ", len(m.Agents), m.Plans[1:]), "review 3 [{A /run/spool/plans/01_phase.md started} "+
		"{B /run/spool/plans/02_phase.md declared} {C /run/spool/plans/03_phase.md started}]")
}

func TestTheRequestFollowsForksAndRewinds(t *testing.T) {
	t.Parallel()
	p := supervisor(t, "first")
	p.add(reply("", "old"), started(1, 0))
	head := p.log.Head()
	p.add(events.UserMessage{Text: "not inherited"})
	f := newParent(t, p.store, "f", events.SessionStarted{Kind: events.KindAgent, Fork: &events.Point{Session: p.id, Seq: head.Seq, Commit: head.Hash}})
	f.add(events.UserMessage{Text: "second"}, reply("", "new"), started(2, 0)) // events 6 to 8
	f.sync()
	equal(t, f.read(requestFile), "first"+followUp+"second")
	equal(t, len(f.manifest().Agents), 1)
	f.add(events.RewindApplied{Conversation: 5})
	f.sync()
	equal(t, f.read(requestFile), "first")
	f.add(events.RewindApplied{Conversation: 6})
	f.sync()
	equal(t, f.read(requestFile), "first"+followUp+"second")
}

func TestFiftyWorkersAtOnce(t *testing.T) {
	t.Parallel()
	p := supervisor(t, "r")
	// Each has its own cursor and its own descriptor for the lock, as a process does.
	runners := make([]*Dirs, 5)
	for i := range runners {
		runners[i] = New(p.dirs.root)
	}
	var group sync.WaitGroup
	for n := range 50 {
		p.add(reply("", fmt.Sprint("task ", n)), started(n, 0))
		group.Go(func() {
			var m manifest
			err := runners[n%len(runners)].Sync(t.Context(), p.store, p.id)
			text, _ := os.ReadFile(p.path(manifestFile))
			if err := errors.Join(err, json.Unmarshal(text, &m)); err != nil || len(m.Agents) <= n {
				t.Errorf("worker %d finds %d in the manifest: %v", n, len(m.Agents), err)
			}
		})
	}
	group.Wait()
	equal(t, len(p.manifest().Agents), 50)
	for n := range 50 {
		equal(t, p.read(brief(n)), fmt.Sprint("task ", n))
	}
}

func TestAWriterThatFellBehindDoesNotGoBack(t *testing.T) {
	t.Parallel()
	p := supervisor(t, "r")
	p.add(reply("", "a"), started(1, 0))
	held, err := lockDirectory(t.Context(), p.path("."))
	check(t, err)
	// This one has read the log when it gives up at the lock, and the next has read it or soon will.
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	equal(t, errors.Is(p.dirs.Sync(ctx, p.store, p.id), context.DeadlineExceeded), true)
	done := make(chan error)
	go func() { done <- p.dirs.Sync(t.Context(), p.store, p.id) }()
	time.Sleep(20 * time.Millisecond)
	p.add(reported(1, 1, events.StatusCompleted))
	held.close()
	check(t, <-done)
	equal(t, p.manifest().Agents[0].Status, events.StatusCompleted)
}

func TestOnlyChangedFilesAreWritten(t *testing.T) {
	t.Parallel()
	p := supervisor(t, "r")
	p.add(reply("", "a"), started(1, 0))
	p.sync()
	written := func(step func()) string {
		old := time.Unix(1, 0)
		for name := range p.tree() {
			check(t, os.Chtimes(p.path(name), old, old))
		}
		step()
		p.sync()
		names := map[string]bool{}
		for name := range p.tree() {
			if info, err := os.Stat(p.path(name)); err != nil || !info.ModTime().Equal(old) {
				names[name] = true
			}
		}
		return fmt.Sprint(names)
	}
	equal(t, written(func() { p.add(reported(1, 1, events.StatusRunning)) }), "map[]")
	equal(t, written(p.restart), "map[]")
	equal(t, written(func() { p.add(reported(1, 2, events.StatusCompleted)) }), "map[.version:true manifest.json:true]")
}

func TestLostFilesComeBack(t *testing.T) {
	t.Parallel()
	p := supervisor(t, "r")
	p.add(reply("", "a"), started(1, 0))
	p.sync()
	want := p.tree()
	check(t, os.RemoveAll(p.path(".")))
	p.sync()
	equal(t, maps.Equal(p.tree(), want), true)

	check(t, errors.Join(os.Remove(p.path(brief(1))), os.WriteFile(p.path(brief(1)), []byte{0}, 0o600), os.WriteFile(p.path(draftFile), nil, 0o400)))
	p.restart()
	p.sync()
	equal(t, maps.Equal(p.tree(), want), true)

	next := supervisor(t, "a new store")
	next.add(reply("", "b"), started(1, 0))
	next.dirs = p.dirs
	next.sync()
	equal(t, p.read(brief(1)), "b")
}

func TestWhatWorkersLeaveIsNeitherFollowedNorTouched(t *testing.T) {
	t.Parallel()
	p := supervisor(t, "r")
	p.add(reply("", "a"))
	all := func() {
		for n := range 7 {
			p.add(started(n, 0))
		}
		p.sync()
	}
	all()
	outside := filepath.Join(t.TempDir(), "file")
	for n := range 5 {
		check(t, os.Remove(p.path(brief(n+1))))
	}
	check(t, errors.Join(
		os.WriteFile(outside, []byte("mine"), 0o600), os.WriteFile(p.path(folder(0)+"/notes"), []byte("mine"), 0o600),
		os.Symlink(outside, p.path(brief(1))),
		os.Symlink("../c0/notes", p.path(brief(2))),
		syscall.Mkfifo(p.path(brief(3)), 0o600),
		os.Mkdir(p.path(brief(4)), 0o700), os.WriteFile(p.path(brief(4)+"/f"), []byte("mine"), 0o600),
		os.Remove(p.path(folder(5))), os.Symlink("../../sources", p.path(folder(5))),
		os.Chmod(p.path(folder(6)), 0o500),
	))
	defer os.Chmod(p.path(folder(6)), 0o700) //nolint:errcheck // the removal of the test's directory reports it
	p.add(events.ChildStarted{Child: "odd", Task: "agents/../sources"})
	all()
	text, err := os.ReadFile(outside)
	check(t, err)
	equal(t, string(text)+p.read(folder(0)+"/notes")+p.read(brief(4)+"/f"), "mineminemine")
	for n := range 4 {
		equal(t, p.read(brief(n)), "a"+followUp+"a")
	}
	_, err = os.Lstat(p.path("sources/" + briefName))
	equal(t, errors.Is(err, fs.ErrNotExist), true)
	equal(t, len(p.manifest().Agents), 8)
}

func TestTheCacheIsBounded(t *testing.T) {
	t.Parallel()
	p := supervisor(t, "r")
	for n := range maxCursors + 5 {
		check(t, p.dirs.Sync(t.Context(), p.store, child(n)))
	}
	equal(t, len(p.dirs.cursors), maxCursors)
	p.dirs.cursors[maxCursors-1].size = maxBytes
	p.sync()
	equal(t, len(p.dirs.cursors), 1)
	equal(t, errors.Is(p.dirs.Sync(t.Context(), p.store, "../x"), events.ErrInvalid), true)
}

func TestPaths(t *testing.T) {
	t.Parallel()
	equal(t, Task("", "p--3"), "agents/general/p--3")
	seen := map[events.Text]bool{}
	for _, name := range []string{"a-b", "a:b", "a/b", "..", ".", "\x00", "日本", "語", strings.Repeat("a", 300)} {
		task := Task(name, events.SessionID(name))
		if !isTask(task) || !filepath.IsLocal(string(task)) || seen[task] {
			t.Errorf("%q gives %q", name, task)
		}
		seen[task] = true
	}
	for name, want := range map[string]string{
		"/run/spool": ". true false", "/run/spool/": ". true false", "/run//spool/a/../b/": "b true false",
		"/run/spoolx": " false false", "run/spool": " false false", "": " false false",
		"/run/spool/..": " false true", "/run/spool/a/../../x": " false true",
	} {
		rel, inside, err := Resolve(name)
		equal(t, name+": "+fmt.Sprint(rel, " ", inside, err != nil), name+": "+want)
	}
	const task = "agents/a/t"
	for rel, want := range map[string]bool{
		task + "/x": true, task + "/d/00_brief.md": true, task: false, task + "2/x": false, task + "/../u/x": false,
		task + "/00_brief.md": false, task + "/00_BRIEF.md": false, task + "/00_brief.md/x": false, manifestFile: false,
	} {
		equal(t, fmt.Sprint(rel, Writable(task, rel)), fmt.Sprint(rel, want))
		equal(t, Writable("", rel), false)
	}
	equal(t, strings.Contains(Brief(task), "/run/spool/agents/a/t"), true)
}

func BenchmarkThousandWorkers(b *testing.B) {
	p := supervisor(b, "r")
	p.add(reply("", strings.Repeat("x", 1024)))
	for n := range 1000 {
		p.add(started(n, 0))
	}
	p.sync()
	var seq uint64
	for _, c := range []struct {
		name   string
		before func()
	}{
		{"no change", func() {}},
		{"one change", func() {
			seq++
			p.add(reported(0, seq, []events.Status{events.StatusRunning, events.StatusWaiting}[seq%2]))
		}},
		{"new process", p.restart},
		{"new directory", func() { p.dirs = New(b.TempDir()) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				c.before()
				b.StartTimer()
				check(b, p.dirs.Sync(b.Context(), p.store, p.id))
			}
		})
	}
}
