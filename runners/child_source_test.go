package runners_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

func TestAChildInAWorktreeReadsNothingThatIsHiddenFromItsParent(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	// Commands have a temporary directory of their own, so the workspace must be elsewhere to be in view.
	dir := must(runners.Workspace(must(os.MkdirTemp(".", "workspace"))))
	t.Cleanup(func() { os.RemoveAll(dir) })
	sh(dir, `git init -q; echo plain > a; git add a; git -c user.name=t -c user.email=t@example.com commit -qm start
		mkdir .spool; echo LEAK1 > .env; echo LEAK2 > .spool/config.yaml; echo LEAK3 > x.key`)
	w := newNursery(t, obeying)
	p := w.start(w.data)
	peek := shell(fmt.Sprintf("cd %s; cat a .env .spool/config.yaml x.key", dir))
	task := taskOf("s", dir, peek, toolCall("workflow", "script", flow("return agent("+js(peek)+", {isolation: 'worktree'})").Source))
	task.Settings.Permissions.Deny = []events.Rule{"Read(.env)", "Read(*.key)"}
	must(p.Run(w.ctx, task))
	for _, receipt := range payloads[events.ToolFinished](p.log("s")) {
		if contains(t, receipt.Tool, receipt.Output, "plain"); strings.Contains(string(receipt.Output), "LEAK") {
			t.Errorf("%s read %s", receipt.Tool, receipt.Output)
		}
	}
}
