// This program made the files beside it. It is built with the source of the release, as README.md says.
package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

const workflow = `export const meta = {name: "returns", description: "Checks an order, and then refunds it."}
const checked = await agent("check order 7")
const refunded = await agent("refund order 7")
return [checked, refunded]`

func reply(req scripted.Request) scripted.Reply {
	last := req.Last()
	switch {
	case last.Role == "tool":
		return scripted.Reply{Text: "the tool said: " + last.Content}
	case strings.Contains(last.Content, "refund order"):
		return scripted.Reply{Calls: []scripted.Call{{Tool: "refund", Arguments: `{}`}}}
	case strings.Contains(last.Content, "write the plan"):
		return scripted.Reply{Calls: []scripted.Call{{Tool: "write_file", Arguments: `{"path":"plan.txt","content":"plant beans\n"}`}}}
	default:
		return scripted.Reply{Text: "noted"}
	}
}

func main() {
	ctx, dir := context.Background(), os.Args[1]
	mux := http.NewServeMux()
	mux.Handle("/", scripted.Script(reply))
	mux.HandleFunc("/feed", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"items": ["beans are up", "peas are down"]}`)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	check(os.Setenv("OPENAI_BASE_URL", server.URL+"/v1"))

	refund := tools.New(tools.Spec{Name: "refund", Description: "Refund the order."},
		func(context.Context, tools.Call, struct{}) (string, error) { return "refunded", nil })
	data := filepath.Join(dir, "data")
	rt := must(runners.Open(ctx, runners.Config{Data: data, Shards: 1, Tools: append(tools.Builtin(), refund), Actor: "user:ann", Host: "example", NoSandbox: true}))
	defer rt.Close()
	settings := events.Settings{Model: "openai/scripted", Mode: events.ModeEdits, Tools: "read_file,write_file,refund", KeepRecent: 1}
	run := func(task runners.Task) {
		summary := must(rt.Run(ctx, task))
		fmt.Println(task.Session, summary.Status, summary.Error)
	}

	for _, prompt := range []string{"the gate is green", "the shed is red", "the pond is deep"} {
		run(runners.Task{Session: "compacted", Prompt: prompt, Settings: settings})
	}
	must(rt.Compact(ctx, runners.Task{Session: "compacted"}))
	run(runners.Task{Session: "compacted", Prompt: "the hedge is tall"})

	must(rt.Fork(ctx, "compacted", runners.Moment{Turn: new(2)}, runners.Task{Session: "fork"}))
	run(runners.Task{Session: "fork", Prompt: "the path is stony"})

	project := filepath.Join(dir, "garden")
	check(os.MkdirAll(project, 0o755))
	check(os.WriteFile(filepath.Join(project, "seeds.txt"), []byte("beans and peas\n"), 0o644))
	run(runners.Task{Session: "portable", Prompt: "write the plan", Dir: project, Settings: settings.With(events.Settings{Workspace: events.WorkspacePortable})})

	run(runners.Task{Session: "approval", Prompt: "refund order 42", Settings: settings})
	fmt.Println("workflow", must(rt.RunWorkflow(ctx, runners.Workflow{Source: workflow}, runners.Task{Session: "workflow", Settings: settings})).Status)

	private := events.Settings{Web: events.Web{AllowPrivate: []string{server.Listener.Addr().String()}}}
	must(rt.AddSource(ctx, events.Manifest{
		Key: "prices", Title: "Prices", Fetch: events.Fetch{URL: events.Text(server.URL + "/feed")}, Index: "market", Tag: "made-up", Selector: "$.items",
		Cadence: events.Cadence{Kind: events.CadenceInterval, Expression: "1d"}, Detection: events.DetectContentHash,
	}, runners.SourceOptions{Settings: private}))
	fmt.Println("source", must(rt.PullSource(ctx, "prices", events.Settings{})).Records)

	// The store is left with projections of the release's own version.
	db := must(store.Open(ctx, filepath.Join(data, "projections"), rt.Store(), store.Options{}))
	check(db.Close())

	must(rt.Backup(ctx, filepath.Join(dir, "backup.tar.zst")))
	bundle := must(os.Create(filepath.Join(dir, "fork.bundle")))
	must(rt.ExportBundle(ctx, "fork", bundle))
	check(bundle.Close())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
