package runners_test

import (
	"errors"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

func TestAKeyIsRefusedForAnotherRequest(t *testing.T) {
	t.Setenv("DEPLOY_KEY", "secret-0123456789")
	w := newWorld(t, obeying)
	p := w.start(w.data)
	refused := func(what string, err error) {
		t.Helper()
		if failure, ok := errors.AsType[*events.Failure](err); !ok || failure.Code != events.CodeCommandReplayConflict {
			t.Errorf("%s gave %v", what, err)
		}
	}
	first := runners.Task{
		Prompt: "use secret-0123456789 here", Settings: auto.With(events.Settings{Secrets: []string{"DEPLOY_KEY"}}),
		IdempotencyKey: "k", Labels: []events.Label{{Key: "team", Value: "web"}},
	}
	id := must(p.Submit(w.ctx, first, "")).ID()
	for _, where := range []string{"in the inbox", "in the log"} {
		for name, change := range map[string]func(*runners.Task){
			"prompt":     func(task *runners.Task) { task.Prompt = "use secret-0123456789 there" },
			"mode":       func(task *runners.Task) { task.Settings.Mode = events.ModePlan },
			"rule":       func(task *runners.Task) { task.Settings.Permissions.Deny = []events.Rule{"Bash"} },
			"label":      func(task *runners.Task) { task.Labels = []events.Label{{Key: "team", Value: "api"}} },
			"repository": func(task *runners.Task) { task.Repo.URL = t.TempDir() },
		} {
			other := first
			change(&other)
			_, err := p.Submit(w.ctx, other, "")
			refused("another "+name+" "+where, err)
		}
		must(p.Submit(w.ctx, first, ""))
		p.serve(runners.ServeOptions{})
		p.wait(id)
	}
	must(p.Run(w.ctx, runners.Task{Session: id, Prompt: "later", Settings: events.Settings{Mode: events.ModePlan}}))
	must(p.Submit(w.ctx, first, ""))
	equal(t, "requests", len(w.asked()), 2)

	launch, script := runners.Task{Settings: auto, IdempotencyKey: "flow"}, flow("return 1")
	must(p.RunWorkflow(w.ctx, script, launch))
	_, err := p.RunWorkflow(w.ctx, flow("return 2"), launch)
	refused("another script", err)
	script.Args = "1"
	_, err = p.RunWorkflow(w.ctx, script, launch)
	refused("other arguments", err)

	fork := runners.Task{IdempotencyKey: "fork"}
	for range 2 {
		must(p.Fork(w.ctx, id, runners.Moment{Turn: new(1)}, fork))
	}
	_, err = p.Fork(w.ctx, id, runners.Moment{Turn: new(2)}, fork)
	refused("another turn", err)
}
