package cli_test

import (
	"context"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func TestReplayPrintsWhatTheServerReceived(t *testing.T) {
	m := newMachine(t).released()
	sent := m.record(func(n int, _ scripted.Request) scripted.Reply {
		switch n {
		case 1, 2:
			return calls(shell(`seq 2000; printf '\302\233 \177 <&>'`))
		case 3:
			return scripted.Reply{Status: http.StatusBadRequest, Text: "prompt is too long"}
		default:
			return done
		}
	})
	run := m.start("run", "--session", "s", "go")
	run.exits(0)
	if said := run.stderr.String(); !strings.Contains(said, "compacted the context (overflow)") || strings.Contains(said, "too long") {
		t.Errorf("the run says %s", said)
	}
	bodies := sent.all()
	if len(bodies) != 4 || !strings.Contains(bodies[1], "\u009b") {
		t.Fatalf("the requests are %q", bodies)
	}
	for i, body := range bodies {
		if got := m.spool("replay", "s", "--request", strconv.Itoa(i+1)); got != body {
			t.Errorf("request %d is\n%q, want\n%q", i+1, got, body)
		}
	}
	if shown := m.startOnTerminal(true, "replay", "s", "--request", "2").finalScreen(0); strings.ContainsAny(shown, "\u009b\x7f") || !strings.Contains(shown, `\u009b`) {
		t.Errorf("a terminal is shown %q", shown)
	}
}

// impostor records another body under the name of a built-in renderer, as if that renderer had changed since.
type impostor struct{ version events.Renderer }

func (i impostor) Version() events.Renderer           { return i.version }
func (impostor) Render(model.Request) ([]byte, error) { return []byte("{}"), nil }
func (impostor) Generate(context.Context, model.Request, func(model.Delta)) (model.Reply, error) {
	return model.Reply{Blocks: events.Blocks{{Kind: events.BlockText, Text: "done"}}}, nil
}

func TestReplayNamesTheRequestThatDiffers(t *testing.T) {
	m := newMachine(t).released()
	m.record(func(int, scripted.Request) scripted.Reply { return done })
	m.spool("run", "--session", "s", "go")
	type requested struct {
		Data struct{ Renderer events.Renderer }
	}
	version := decode[requested](m, m.spool("events", "s", "--type", "model.requested", "--json"))[0].Data.Renderer
	rt, err := runners.Open(t.Context(), runners.Config{
		Data: filepath.Join(m.root, "data"), Models: map[events.ModelRef]model.Model{"openai/scripted": impostor{version}},
	})
	m.check(err)
	_, err = rt.Run(t.Context(), runners.Task{Session: "s", Prompt: "again"})
	rt.Close()
	m.check(err)

	p := m.start("replay", "s")
	if out, said := p.exits(1), p.stderr.String(); out != "" || !strings.HasPrefix(said, "spool: request 2 (event ") || strings.Count(said, "\n") != 1 {
		t.Errorf("replay prints %q and says %q", out, said)
	}
	if out := m.start("replay", "s", "--request", "2", "--json").exits(1); !strings.HasPrefix(out, `{"error":{"code":"replay_mismatch"`) {
		t.Errorf("with --json it prints %s", out)
	}
	if out := m.start("replay", "s", "--request", "2").exits(1); !strings.Contains(out, `"again"`) {
		t.Errorf("the body as it is now is %s", out)
	}
}
