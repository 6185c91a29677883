// Package rundir keeps the directory that a supervisor and its workers share.
//
// Apart from what each worker writes in its own folder, the directory is a projection of the parent session's
// log. Nobody registers in it: [Dirs.Sync] writes what the log says, so any runner can make it anew.
package rundir

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// Visible is where agents see the directory. They are never given its path on the host.
const Visible = "/run/spool"

const (
	manifestFile   = "manifest.json"
	supervisorFile = "00_supervisor_brief.md"
	requestFile    = "01_task_context.md"
	sharedFile     = "02_shared_context.md"
	inventoryFile  = "sources/inventory.md"
	plansDir       = "plans"
	agentsDir      = "agents"
	briefName      = "00_brief.md"
)

// Task returns a child's folder, as agents/AGENT/TASK.
func Task(agent string, child events.SessionID) events.Text {
	// On some file systems, names that differ only in case are one.
	return events.Text(path.Join(agentsDir, segment(strings.ToLower(cmp.Or(agent, "general"))), segment(string(child))))
}

// segment returns a name as it is if that is safe in a path and in a shell, and else one that stands for it alone.
func segment(name string) string {
	safe := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, name)
	if safe == name && name != "" && len(name) <= events.MaxIDLength {
		return name
	}
	return fmt.Sprintf("%.40s-%.8s", cmp.Or(strings.Trim(safe, "-"), "x"), events.Sum([]byte(name)))
}

// isTask reports whether a folder is one that [Task] could return.
func isTask(task events.Text) bool {
	parts := strings.Split(string(task), "/")
	return len(parts) == 3 && parts[0] == agentsDir && segment(parts[1]) == parts[1] && segment(parts[2]) == parts[2]
}

func visible(rel string) string { return path.Join(Visible, rel) }

// Brief tells a worker, or with no task the supervisor, what the directory holds and where it may write.
func Brief(task events.Text) string {
	if task == "" {
		return fmt.Sprintf("Once you start an agent, %s is a directory that you and your agents share. You can read it, but not write in it.\n"+
			"%s lists each agent with its status and its folder, where it may leave files for you and the others.", Visible, manifestFile)
	}
	return fmt.Sprintf("%s is shared with your supervisor and its other workers. Read %s there first; %s is the user's request, and %s lists the workers.\n"+
		"Your folder is %s. In the shared directory you may write only there, and not to %s, which is your brief.",
		Visible, sharedFile, requestFile, manifestFile, visible(string(task)), briefName)
}

// Resolve returns the place of an agent's path in the directory: clean, with slashes, and "." for its top.
// It looks only at the text, so whoever opens the result must keep links from leading out.
func Resolve(name string) (rel string, inside bool, err error) {
	if rest, ok := strings.CutPrefix(path.Clean(name)+"/", Visible+"/"); ok {
		return path.Clean(rest), true, nil
	}
	if strings.HasPrefix(name, Visible+"/") {
		return "", false, events.Invalidf("the path %.200q leaves the shared run directory: stay under %s", name, Visible)
	}
	return "", false, nil
}

// Writable reports whether the worker with this folder may write at a path that [Resolve] returned.
func Writable(task events.Text, rel string) bool {
	rest, own := strings.CutPrefix(rel, string(task)+"/")
	first, _, _ := strings.Cut(rest, "/")
	return own && isTask(task) && fs.ValidPath(strings.ToValidUTF8(rel, "?")) && !strings.EqualFold(first, briefName)
}
