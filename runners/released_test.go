package runners_test

import (
	"archive/zip"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/catalog"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

// releasedDir has a store that the first release made. Its README.md says what is in it.
const releasedDir = "testdata/released"

func TestTheReleasedStoreGoesOn(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	archive := must(zip.OpenReader(filepath.Join(releasedDir, "data.zip")))
	defer archive.Close()
	must(0, os.CopyFS(data, archive))
	openReleased(t, filepath.Join(data, "data")).carryAllOn()
}

func TestTheReleasedBackupGoesOn(t *testing.T) {
	t.Parallel()
	r := openReleased(t, t.TempDir())
	must(r.Restore(r.ctx, filepath.Join(releasedDir, "backup.tar.zst")))
	r.carryAllOn()
}

func TestTheReleasedBundleGoesOn(t *testing.T) {
	t.Parallel()
	r, bundle := openReleased(t, t.TempDir()), filepath.Join(releasedDir, "fork.bundle")
	report := must(runners.VerifyBundle(r.ctx, bundle))
	equal(t, "faults", len(report.Faults), 0)
	equal(t, "sessions", report.Sessions, 2)
	must(r.ImportBundle(r.ctx, bundle))
	equal(t, "requests of the fork", must(r.Replay(r.ctx, "fork")), 1)
	r.carryForkOn()
}

// released is this version's runtime on an embedded store of the release.
type released struct {
	*runners.Runtime
	*world
	refunds atomic.Int64
}

func openReleased(t *testing.T, data string) *released {
	r := &released{world: newWorld(t, nil)}
	r.data = data
	r.serveProviders(r.recording(func(req scripted.Request) scripted.Reply {
		switch last := req.Last(); {
		case last.Role == "tool":
			return scripted.Reply{Text: "the tool said: " + last.Content}
		case strings.Contains(last.Content, "read the files"):
			return scripted.Reply{Calls: []scripted.Call{{Tool: "read_file", Arguments: `{"path":"seeds.txt"}`}, {Tool: "read_file", Arguments: `{"path":"plan.txt"}`}}}
		default:
			return scripted.Reply{Text: "noted again"}
		}
	}))
	refund := tools.New(tools.Spec{Name: "refund", Description: "Refund the order."}, func(context.Context, tools.Call, struct{}) (string, error) {
		r.refunds.Add(1)
		return "refunded", nil
	})
	config := r.config
	config.Data, config.Tools, config.NoSandbox = data, append(tools.Builtin(), refund), true
	r.Runtime = must(runners.Open(r.ctx, config))
	t.Cleanup(r.Close)
	return r
}

func (r *released) same(what string, got, want any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// standing is where a session has got to. A fork's requests do not include those of its source.
type standing struct {
	Status   events.Status
	Requests int
}

// audit verifies the store, replays every request, and returns the sessions as the projections have them. A child is named by its parent.
func (r *released) audit() map[events.SessionID][]standing {
	r.t.Helper()
	r.same("incidents", len(must(r.Incidents(r.ctx))), 0)
	r.same("faults", len(must(r.Verify(r.ctx, "")).Faults), 0)
	db := must(store.Open(r.ctx, filepath.Join(r.data, "projections"), r.Store(), store.Options{}))
	defer db.Close()
	sessions := must(db.Sessions())
	slices.SortFunc(sessions, func(a, b projections.Summary) int { return a.Created.Compare(b.Created) })
	found := map[events.SessionID][]standing{}
	for _, s := range sessions {
		if !s.Kind.HasRuns() {
			continue
		}
		name := s.Session
		if s.Parent != "" {
			name = s.Parent
		}
		found[name] = append(found[name], standing{s.Status, must(r.Replay(r.ctx, s.Session))})
	}
	return found
}

func (r *released) carryAllOn() {
	const completed, waiting = events.StatusCompleted, events.StatusWaiting
	r.same("at first", r.audit(), map[events.SessionID][]standing{
		"compacted": {{completed, 4}}, "fork": {{completed, 1}}, "portable": {{completed, 2}}, "approval": {{waiting, 1}},
		"workflow": {{waiting, 0}, {completed, 1}, {waiting, 1}},
	})

	// The summary stands for the first prompts, and the rest follow it as messages.
	body := r.prompt("compacted", "the well is dry")
	r.same("passes", must(r.Session("compacted").State(r.ctx)).Context.Passes, 1)
	r.same("the compacted session's request", mentions(body, "the gate is green", "the hedge is tall", "the path is stony"), []bool{true, true, false})

	r.carryForkOn()

	body = r.prompt("portable", "read the files")
	r.same("the portable session's files", mentions(body, "beans and peas", `\tplant beans`), []bool{true, true})

	r.same("the approved run", r.approve("approval"), events.Text("the tool said: refunded"))
	r.same("the workflow", r.approve("workflow"), events.Text(`["noted","the tool said: refunded"]`))
	r.same("refunds", r.refunds.Load(), int64(2))

	r.carrySourceOn()

	r.same("at last", r.audit(), map[events.SessionID][]standing{
		"compacted": {{completed, 5}}, "fork": {{completed, 2}}, "portable": {{completed, 4}}, "approval": {{completed, 2}},
		"workflow": {{completed, 0}, {completed, 1}, {completed, 2}},
	})
}

func (r *released) carryForkOn() {
	body := r.prompt("fork", "the well is dry")
	r.same("the fork's request", mentions(body, "the shed is red", "the path is stony", "the pond is deep"), []bool{true, true, false})
}

// carrySourceOn gives the source a feed of the test's before it pulls, since the address that the release used is not the test's to call.
func (r *released) carrySourceOn() {
	records := func() (found []events.JSON) {
		for _, hit := range must(catalog.New(filepath.Join(r.data, "projections"), r.Store()).Search(r.ctx, "market", "beans", 10)) {
			found = append(found, hit.Record)
		}
		return found
	}
	r.same("the released records", records(), []events.JSON{`"beans are up"`})

	feed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"items": ["beans are level"]}`) }))
	defer feed.Close()
	manifest := must(r.Session(must(r.Sources(r.ctx))[0].Session).State(r.ctx)).Source.Manifest
	manifest.Fetch.URL = events.Text(feed.URL)
	private := events.Settings{Web: events.Web{AllowPrivate: []string{feed.Listener.Addr().String()}}}
	must(r.AddSource(r.ctx, manifest, runners.SourceOptions{Settings: private}))
	must(r.PullSource(r.ctx, "prices", events.Settings{}))
	r.same("the new records", records(), []events.JSON{`"beans are level"`})
}

// prompt completes another run, and returns its last request.
func (r *released) prompt(id events.SessionID, text string) string {
	r.t.Helper()
	if summary := must(r.Run(r.ctx, runners.Task{Session: id, Prompt: text})); summary.Status != events.StatusCompleted {
		r.t.Fatalf("session %s is %s: %v", id, summary.Status, summary.Error)
	}
	asked := r.asked()
	return string(asked[len(asked)-1].Body)
}

// approve answers the open question, and returns the result of the run.
func (r *released) approve(id events.SessionID) events.Text {
	open := must(r.Session(id).State(r.ctx)).Approvals()[0]
	must(0, r.Decide(r.ctx, id, client.Answer{ApprovalDecided: events.ApprovalDecided{ID: open.ID, Decision: events.Approved}}))
	return must(r.Resume(r.ctx, runners.Task{Session: id})).Result
}

func mentions(text string, phrases ...string) (found []bool) {
	for _, phrase := range phrases {
		found = append(found, strings.Contains(text, phrase))
	}
	return found
}
