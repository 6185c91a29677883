package sandbox

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/sandbox/internal/confine"
	"github.com/spool-runtime/spool/sandbox/internal/repository"
	"github.com/spool-runtime/spool/sandbox/tree"
)

// reviewTimeout bounds each step of a review.
const reviewTimeout = 2 * time.Minute

// reviewer implements [confine.Reviewer] for one command.
type reviewer struct {
	project *project
	review  *repository.Review
	policy  *guard.Policy
	cache   string
	notes   *notebook
}

func newReviewer(p *project, v confine.View, policy *guard.Policy, notes *notebook) *reviewer {
	r := &reviewer{project: p, review: p.review(), policy: policy, cache: v.Cache, notes: notes}
	r.review.CanFetch, r.review.Notef = r.canFetch, notes.addf
	return r
}

// reviewContext does not end with the command, whose changes must be judged even if it is cancelled.
func reviewContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), reviewTimeout)
}

func (r *reviewer) BeforeChange(path string) bool {
	ctx, cancel := reviewContext()
	defer cancel()
	rel, inTree := strings.CutPrefix(path, r.review.Top+"/")
	var err error
	switch {
	case path == r.review.GitDir:
		err = r.review.Begin(ctx)
	case !inTree:
		return false
	default:
		err = r.review.Before(ctx, rel)
	}
	if err != nil {
		r.notes.addf("%s cannot be changed, since its present state cannot be recorded: %v.", r.short(path), err)
	}
	return err == nil
}

func (r *reviewer) AllowsConfig(path string, old, content []byte, argv []string) bool {
	ctx, cancel := reviewContext()
	defer cancel()
	// A box's private directories are on the machine too, under another name.
	unguarded := func(path string) bool {
		path = realPath(path)
		return insideDir(r.cache, path) || insideDir("/proc", path) || strings.Contains(path, "/"+confine.StorePrefix)
	}
	change := repository.ConfigChange{Path: path, Old: old, New: content, Argv: argv, Tree: r.review.Top, Unguarded: unguarded}
	key, err := change.Refused(ctx)
	if err != nil {
		r.notes.addf("%s cannot be replaced: %v.", r.short(path), err)
	} else if key != "" {
		r.notes.addf("Commands cannot change %.80s in %s, since git could then run a program outside the sandbox. "+
			"Use git -c for one command, or the user can add .git/config to unprotect in their config.yaml.", key, r.short(path))
	}
	return err == nil && key == ""
}

func (r *reviewer) IgnoredAround(path string) string {
	rel, inside := strings.CutPrefix(path, r.project.workspace+"/")
	if !inside {
		return ""
	}
	if dir := tree.IgnoredAround(r.project.workspace, rel); dir != "" {
		return filepath.Join(r.project.workspace, dir)
	}
	return ""
}

func (r *reviewer) Refused(path string) {
	switch {
	case r.policy.Readable(path) != nil:
		r.notes.addf("%s %v.", r.short(path), r.policy.Readable(path))
	case r.policy.Editable(path) != nil:
		r.notes.addf("%s %v.", r.short(path), r.policy.Editable(path))
	case strings.Contains(path+"/", "/.git/") || repository.RoleOf(path) != repository.Ordinary:
		r.notes.addf("Commands cannot change %s, since git could then run a program outside the sandbox. "+
			"The user can add .git/hooks or .git/config to unprotect in their config.yaml.", r.short(path))
	case !insideDir(r.project.workspace, path):
		r.notes.addf(noteReadOnly, path)
	default:
		r.notes.addf("%s is protected, or holds a protected path, so commands cannot change or move it.", r.short(path))
	}
}

func (r *reviewer) Ended(own []string) {
	ctx, cancel := reviewContext()
	defer cancel()
	for i, path := range own {
		own[i] = strings.TrimPrefix(path, r.review.Top+"/")
	}
	if err := r.review.End(ctx, own); err != nil {
		r.notes.addf("The command's changes to protected files could not be checked, so they are not loaded for now: %v.", err)
	}
}

func (r *reviewer) short(path string) string {
	return strings.TrimPrefix(path, r.project.workspace+"/")
}

// canFetch takes a remote on this machine only if it is outside the work tree, and one elsewhere only if a rule lets commands reach it.
func (r *reviewer) canFetch(address string) bool {
	u, err := url.Parse(address)
	if t, ok := targetOf(address); ok && err == nil && u.Host != "" {
		return r.policy.Reach(t.Host, t.Port, nil).Action == guard.Allow
	}
	path := realPath(absoluteFrom(r.review.Top, strings.TrimPrefix(address, "file://")))
	_, bare := os.Stat(filepath.Join(path, "HEAD"))
	return (bare == nil || repository.Top(path) == path) && !insideDir(r.review.Top, path) && !insideDir(r.review.GitDir, path) && !insideDir(r.cache, path)
}
