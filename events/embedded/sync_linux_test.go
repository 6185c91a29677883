package embedded

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const tracedVariable = "SPOOL_TEST_TRACED_DATA"

// TestTracedWriter is the program that the next test traces. It looks for a file after each acknowledgement, which shows in the trace.
func TestTracedWriter(t *testing.T) {
	data := os.Getenv(tracedVariable)
	if data == "" {
		t.Skip("another test runs this one")
	}
	log := openLog(t, open(t, data), "s")
	texts := strings.Fields(strings.Repeat(strings.Repeat("x", 30<<10)+" ", 16))
	for range 20 {
		say(t, log, texts...)
		_, _ = os.Open("/acknowledged")
	}
}

func TestANewBlocksDirectoryIsSyncedBeforeItsFirstWriteReturns(t *testing.T) {
	data, trace := t.TempDir(), filepath.Join(t.TempDir(), "trace")
	if err := exec.Command("strace", "-o", trace, "true").Run(); err != nil {
		t.Skipf("strace does not run: %v", err)
	}
	cmd := exec.Command("strace", "-f", "-y", "--seccomp-bpf", "-e", "trace=openat,fsync,fdatasync", "-o", trace, os.Args[0], "-test.run=^TestTracedWriter$")
	cmd.Env = append(os.Environ(), tracedVariable+"="+data)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	lines, err := os.ReadFile(trace)
	check(t, err)
	created := regexp.MustCompile(`SPOOL_LOG_0/msgs/(\d+)\.blk", [A-Z_|]*O_CREAT`)
	// Each step is what happened between two acknowledgements.
	var steps []string
	var step string
	blocks := map[string]bool{}
	for line := range strings.Lines(string(lines)) {
		match, isSync := created.FindStringSubmatch(line), strings.Contains(line, "sync(")
		switch {
		case strings.Contains(line, `"/acknowledged"`):
			steps, step = append(steps, step), ""
		case match != nil && !blocks[match[1]]:
			blocks[match[1]], step = true, "create"+match[1]
		case isSync && strings.Contains(line, "SPOOL_LOG_0/msgs>"):
			step += " sync-directory"
		case isSync && strings.Contains(line, ".blk>"):
			step += " sync-block"
		case isSync && len(steps) > 0:
			step += fmt.Sprintf(" (%s)", line)
		}
	}
	want := make([]string, 20)
	for i := range want {
		want[i] = " sync-block"
	}
	want[0], want[17] = "create1 sync-block sync-directory", "create2 sync-block sync-directory"
	if diff := cmp.Diff(want, steps); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
