package demo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spool-runtime/spool/cli/internal/screen"
)

const (
	flow     = "demo-flow"
	flowFile = "describe.js"
	// describing starts the prompt of each of the workflow's agents, and a file's name ends it.
	describing = "Describe "

	flowScript = `export const meta = { name: "describe", description: "Say what each script does" }
phase("Describe")
return parallel(["total.sh", "publish.sh"].map((file) => () => agent("` + describing + `" + file, { label: file })))
`
)

// workflow runs two agents at once, and checks that their answers come in the script's order.
func (t *tour) workflow(ctx context.Context) error {
	if err := os.WriteFile(filepath.Join(t.project, flowFile), []byte(flowScript), 0o600); err != nil {
		return err
	}
	t.screen.Line(screen.Green, "$ cat %s", flowFile)
	t.screen.Print(screen.Plain, flowScript)
	if err := t.spool(ctx, append([]string{"workflow"}, t.runArgs(flow, "plan", flowFile)...)...).Run(); err != nil {
		return err
	}
	var run struct{ Result []string }
	if err := t.query(ctx, &run, "show", flow); err != nil {
		return err
	}
	if want := []string{sums, announces}; !slices.Equal(run.Result, want) {
		return fmt.Errorf("the result is %q", run.Result)
	}
	return nil
}
