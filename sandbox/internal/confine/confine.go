// Package confine runs commands that can write only where they are told to, and
// reach no network but a loopback of their own. It decides nothing: the caller
// says what each command may see.
//
// On Linux a Box is a keeper: this program, started again as process 1 of new
// user, mount, PID, network and IPC namespaces. Importing the package is all that
// a program has to do for that. The keeper gives each command a mount namespace
// that shows its View. Mounts cannot guard a path that does not exist, so when a
// View protects any in a writable tree, Landlock forbids the command to create
// anything, and the keeper, told by seccomp, does it on the command's behalf.
//
// On macOS each command runs under sandbox-exec.
package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// ErrClosed says that a Box has ended.
var ErrClosed = errors.New("the sandbox has ended")

// View is the file system as a command sees it. Paths are absolute, and links in
// them are followed. The most specific entry wins, and for one path the strictest,
// except that Writable beats Readable. Everything else is read-only.
//
// On Linux a View is applied when a command starts. An entry that the host creates
// or replaces later can be read and written by that command, though not by the next.
// Protecting its directory avoids that.
type View struct {
	Writable []string
	// Readable paths are read-only, and visible even under a directory that is
	// private, such as /tmp, or hidden.
	Readable []string
	// Frozen paths cannot be changed, removed, renamed, replaced or created, nor
	// can a parent be moved away or in. Freezing never makes a path visible.
	Frozen []string
	// Hidden paths are frozen, and cannot be read either.
	Hidden []string
}

// Command is a program and its surroundings.
type Command struct {
	// Argv[0] is looked up in Env's PATH.
	Argv []string
	Dir  string
	Env  []string
	// A nil file is /dev/null. The caller may close its files once Start returns.
	Stdin, Stdout, Stderr *os.File
	View                  View
}

// Probe names the mechanism that confines commands here, after trying it once.
// The error says why there is none, and what to do.
func Probe() (mechanism string, err error) { return probe() }

var probe = sync.OnceValues(func() (string, error) {
	if err := try(); err != nil {
		return "", fmt.Errorf("commands cannot be confined here: %w; %s", err, advice())
	}
	return mechanism(), nil
})

// try runs a command that needs every part of the mechanism.
func try() error {
	b, err := Open(context.Background())
	if err != nil {
		return err
	}
	defer b.Close()
	dir, err := makeStore()
	if err != nil {
		return err
	}
	defer removeTree(dir)
	p, err := b.Start(Command{
		Argv: []string{"/bin/sh", "-c", "true >free && ! true >frozen"},
		Dir:  dir,
		View: View{Writable: []string{dir}, Frozen: []string{filepath.Join(dir, "frozen")}},
	})
	if err != nil {
		return err
	}
	if code, _ := p.Wait(); code != 0 {
		return fmt.Errorf("a trial command ended with status %d", code)
	}
	return nil
}

// lookPath finds the program that a command names.
func lookPath(argv, env []string, dir string) (string, error) {
	if len(argv) == 0 {
		return "", exec.ErrNotFound
	}
	if strings.Contains(argv[0], "/") {
		return argv[0], nil
	}
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	for _, entry := range filepath.SplitList(search) {
		if !filepath.IsAbs(entry) {
			entry = filepath.Join(dir, entry)
		}
		if file, err := exec.LookPath(filepath.Join(entry, argv[0])); err == nil {
			return file, nil
		}
	}
	return "", &exec.Error{Name: argv[0], Err: exec.ErrNotFound}
}
