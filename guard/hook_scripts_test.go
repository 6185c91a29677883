package guard_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

func TestTheScriptOfAGuardCannotBeEdited(t *testing.T) {
	for command, want := range map[string][]string{
		`sh scripts/check.sh`:                                   {"scripts/check.sh"},
		`"$CLAUDE_PROJECT_DIR"/scripts/check.sh app.py`:         {"scripts/check.sh"},
		`jq . | uv run "${CLAUDE_PROJECT_DIR}/a b.py" app.py`:   {"a b.py"},
		`./scripts/check.sh && /usr/bin/python3 -u 'a b.py'`:    {"scripts/check.sh", "a b.py"},
		`grep -q app.py; python ~/app.py; python $OTHER/app.py`: nil,
		`bash -c 'cat | scripts/check.sh'`:                      {"scripts/check.sh"},
		`node node_modules/check/index.js`:                      nil,
	} {
		settings := events.Settings{Hooks: []events.Hook{{On: events.OnBeforeTool, Command: command}, {On: events.OnAfterTool, Command: "python app.py"}}}
		policy := policyIn(t, settings, guard.Place{Workspace: "/ws"})
		var got []string
		for _, name := range []string{"scripts/check.sh", "a b.py", "app.py", "node_modules/check/index.js"} {
			if policy.Editable("/ws/"+name) != nil {
				got = append(got, name)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s keeps from edits (-want +got):\n%s", command, diff)
		}
	}
}

func TestARuleThatWasPastedWithANoBreakSpace(t *testing.T) {
	settings := events.Settings{Mode: events.ModeAuto, Permissions: events.Permissions{Deny: []events.Rule{"Bash(rm\u00a0-rf:*)"}}}
	call := guard.Call{Tool: "shell", Effect: events.EffectOnce, Arguments: `{"command": "rm -rf src"}`}
	if verdict := policyIn(t, settings, guard.Place{Workspace: "/ws"}).Decide(call); verdict.Action != guard.Deny {
		t.Errorf("the verdict is %+v", verdict)
	}
}
