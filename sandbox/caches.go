package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/sandbox/internal/toolchain"
)

// caches are the build caches of a Shell's confined commands.
type caches struct {
	toolchain.Caches
	dir string
	// temporary stands in for a directory that was not given.
	temporary string
}

// prepare makes a project's caches under dir, unless they are there from the last command.
func (c *caches) prepare(user toolchain.User, dir, project string) (err error) {
	if dir == "" && c.temporary == "" {
		if c.temporary, err = os.MkdirTemp("", "spool-caches-"); err != nil {
			return err
		}
	}
	if dir == "" {
		dir = c.temporary
	}
	dir = cachesDir(dir, project)
	if _, err := os.Stat(c.Writable); err == nil && dir == c.dir {
		return nil
	}
	c.Caches, err = user.Caches(dir)
	c.dir = dir
	return err
}

func cachesDir(dir, project string) string {
	return filepath.Join(dir, fmt.Sprintf("%.24s", events.Sum([]byte(project))))
}

// forScript adds to the environment of one of the model's commands what lets it install programs and run them.
func (c *caches) forScript(env environment) environment {
	path := append(filepath.SplitList(env.get("PATH")), c.Programs...)
	return env.with(c.InstallEnv...).with("PATH=" + strings.Join(path, string(filepath.ListSeparator)))
}

func (c *caches) close() {
	if c.temporary == "" {
		return
	}
	_ = RemoveAll(c.temporary) // it is among the temporary files
	*c = caches{}
}
