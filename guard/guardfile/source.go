package guardfile

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text/tree"
	"github.com/spool-runtime/spool/guard"
)

// Source says where a file stands, which decides what its paths and hooks mean.
type Source struct {
	// File is its name in messages.
	File string
	// Below is the workspace's path from the project directory that has the file. It is empty if that is the workspace, or if there is none.
	Below string
	// Plugin is as in [events.Hook].
	Plugin string
	// Own says that the file is the user's, so that its hooks run outside the sandbox unless they say otherwise.
	Own bool
	// Claude says that it is written for Claude Code, which has keys and events that Spool does not know.
	Claude bool
}

// Below returns [Source.Below] for one of the [Dirs] of a workspace.
func Below(dir, workspace string) string {
	return strings.TrimPrefix(strings.TrimPrefix(workspace, dir), string(filepath.Separator))
}

// Up returns the path from the workspace to the directory that has the file, or "" if they are the same.
func (s Source) Up() string {
	if s.Below == "" {
		return ""
	}
	return path.Clean(strings.Repeat("../", strings.Count(s.Below, "/")+1))
}

// Anchored returns the file's rules as the workspace must spell them.
func (s Source) Anchored(rules []events.Rule) (anchored []events.Rule) {
	for _, rule := range rules {
		anchored = append(anchored, guard.Anchored(rule, s.Below)...)
	}
	return anchored
}

func (s Source) errorAt(line int, format string, args ...any) error {
	return events.Invalidf("%s:%d: %s", s.File, line, fmt.Sprintf(format, args...))
}

// text returns a scalar, which is empty if the key has no value.
func (s Source) text(n tree.Node) (string, error) {
	if n.Kind != tree.Scalar && n.Kind != tree.Null {
		return "", s.errorAt(n.Line, "%.80q needs one plain value, not a list, a mapping or an alias: put it in quotes", n.Key)
	}
	return n.Text, nil
}

// texts returns the scalars of a list.
func (s Source) texts(list tree.Node) (texts []string, err error) {
	for _, item := range list.Items() {
		text, err := s.text(item)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}
