package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// killedInACall leaves session s with a command that has changed the file log.
func killedInACall(t *testing.T) *machine {
	m := newMachine(t).released()
	sleep := newSleep(m)
	m.user("echo mine >log")
	m.serve(reportResults(shell("echo agent >log; " + sleep.command)))
	p := m.start("run", "--session", "s", "go")
	sleep.begins()
	p.kill()
	sleep.ends()
	return m
}

func TestASessionWhoseWorkspaceIsGoneCanBeCancelledAndErased(t *testing.T) {
	m := killedInACall(t)
	m.check(os.RemoveAll(m.project))
	m.project = m.root
	m.spool("cancel", "s")
	m.equal("the status", string(m.summary("s").Status), "cancelled")
	m.spool("erase", "s")
	m.start("show", "s").exits(1)
}

func TestASessionFollowsItsWorkspace(t *testing.T) {
	needSandbox(t)
	m := killedInACall(t)
	moved := filepath.Join(m.root, "moved")
	m.check(os.Rename(m.project, moved))
	m.project = moved
	refused := m.start("resume", "s")
	refused.exits(1)
	if !strings.Contains(refused.stderr.String(), "-C DIR") {
		t.Errorf("without -C, resume says %q", refused.stderr.String())
	}
	m.spool("resume", "s", "-C", moved)
	m.spool("undo")
	m.equal("the file", strings.Join(m.words("log"), " "), "mine")
}
