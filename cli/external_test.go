package cli_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

func TestExternalServer(t *testing.T) {
	m := newMachine(t).released()
	address, stop, err := startNATS(t.TempDir())
	m.check(err)
	t.Cleanup(stop)
	m.env = append(m.env, "SPOOL_NATS=nats://ann:"+natsPassword+"@"+address)
	const run = ledger(4)
	m.serve(scripted.Script(run.reply))

	m.touch("hold")
	p := m.startLedger("killed")
	m.await("the first call has had its effect", func() bool { return len(m.words("held")) > 0 })
	p.kill()
	m.check(os.Remove(filepath.Join(m.project, "hold")))
	m.spool("resume", "killed")
	if unknown := run.verify(m, "killed"); unknown != 1 {
		t.Errorf("one kill inside a call left %d calls unknown", unknown)
	}

	// The runner shares nothing with its clients but the server.
	m.spool("run", "--detach", "--session", "detached", "detached")
	runner := m.start("runner", "--data", t.TempDir())
	run.finishes(m.start("wait", "detached"), "detached")
	m.check(runner.cmd.Process.Signal(syscall.SIGTERM))
	runner.exits(0)

	if _, err := os.Stat(filepath.Join(m.root, "data", "nats")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an embedded store was made too (%v)", err)
	}
}
