package process

import (
	"os"
	"os/exec"
	"syscall"
)

// hosted is the family of an unconfined program.
//
// The unit is the Unix session and not the process group, because ordinary
// commands leave their group: timeout(1) does, as does every job under set -m.
type hosted struct {
	session
	cmd *exec.Cmd
	dog *watchdog
}

// OnHost is the [Launcher] that confines nothing. Only a process that starts its
// own session escapes the family.
func OnHost(l Launch) (Family, error) {
	shell := Shell()
	dog, err := startWatchdog(shell)
	if err != nil {
		return nil, err
	}
	cmd := dog.command(shell, l.Argv)
	cmd.Dir, cmd.Env = l.Dir, l.Env
	// A nil *os.File in an interface would close the descriptor.
	if l.Stdin != nil {
		cmd.Stdin = l.Stdin
	}
	if l.Stdout != nil {
		cmd.Stdout = l.Stdout
	}
	if l.Stderr != nil {
		cmd.Stderr = l.Stderr
	}
	if err := cmd.Start(); err != nil {
		dog.stop()
		return nil, err
	}
	return &hosted{session: session(cmd.Process.Pid), cmd: cmd, dog: dog}, nil
}

func (h *hosted) Wait() (int, syscall.Signal) {
	_ = h.cmd.Wait()
	return status(h.cmd.ProcessState)
}

func (h *hosted) Terminate() { h.terminate() }

func (h *hosted) Kill() int {
	defer h.dog.stop()
	return h.kill()
}

func status(state *os.ProcessState) (int, syscall.Signal) {
	if state == nil {
		return -1, 0
	}
	if s, ok := state.Sys().(syscall.WaitStatus); ok && s.Signaled() {
		return -1, s.Signal()
	}
	return state.ExitCode(), 0
}

// Shell returns the path of bash, or of sh if there is none.
func Shell() string {
	if path, err := exec.LookPath("bash"); err == nil {
		return path
	}
	return "/bin/sh"
}
