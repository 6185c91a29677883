package process

import (
	"os"
	"os/exec"
	"syscall"
)

// watchScript reads a session's id and waits for the end of its input, which
// comes when this process dies. It then kills the session's first group and,
// where there is a /proc, the session's other groups until none is alive.
const watchScript = `
read -r session || exit
read -r _
kill -s KILL -- "-$session"
for pass in 1 2 3 4 5; do
	alive=
	for file in /proc/[0-9]*/stat; do
		read -r stat <"$file" || continue
		set -- ${stat##*) }
		[ "$4" = "$session" ] && kill -s KILL -- "-$3" && [ "$1" != Z ] && alive=1
	done
	[ "$alive" ] || exit
done`

// launchScript names its session to the watchdog, lets go of the pipe and
// becomes the command's program. As it reports itself, there is no moment
// at which the command runs unwatched.
const launchScript = `echo $$ >&3 && exec "$0" "$@" 3>&-`

// watchdog is a process that kills a command's session if this process dies.
//
// It is our child, so it is reaped and the command's wait does not see it. It
// has a session of its own, so a signal to the command's group or to ours does
// not take it along.
type watchdog struct {
	cmd      *exec.Cmd
	lifeline *os.File
}

func startWatchdog(shell string) (*watchdog, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	cmd := inNewSession(shell, watchScript)
	cmd.Dir, cmd.Env, cmd.Stdin = "/", []string{}, r
	if err := cmd.Start(); err != nil {
		w.Close()
		return nil, err
	}
	return &watchdog{cmd: cmd, lifeline: w}, nil
}

// command prepares the one command that d watches.
func (d *watchdog) command(shell string, argv []string) *exec.Cmd {
	cmd := inNewSession(shell, launchScript, argv...)
	cmd.ExtraFiles = []*os.File{d.lifeline}
	return cmd
}

// stop ends the watchdog without setting it off.
func (d *watchdog) stop() {
	_ = d.cmd.Process.Kill()
	_ = d.cmd.Wait()
	d.lifeline.Close()
}

func inNewSession(shell, script string, args ...string) *exec.Cmd {
	return &exec.Cmd{
		Path: shell,
		// Under the name sh, bash reads no startup file.
		Args:        append([]string{"sh", "-c", script}, args...),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}
