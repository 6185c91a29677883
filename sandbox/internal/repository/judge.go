package repository

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard/unreviewed"
)

// judgement is the end of a [Review].
type judgement struct {
	*Review
	// users knows what was there before the command, and committed all that is in commits now.
	users, committed provenance
	// before has the files that the command changed, as it found them.
	before map[string]unreviewed.File
	// merged has, by path, the results of merges in the command's commits.
	merged map[string][]unreviewed.File
	// fetched are the changes of the commits that came from a remote.
	fetched []change
}

// judge records the versions that are not the user's. With onDisk it also judges the files, and own says
// which of them only the command has changed. A nil own says that this is not known.
func (r *Review) judge(ctx context.Context, own func(path string) bool, onDisk bool) error {
	held, err := r.Store().Versions("")
	if err != nil {
		return err
	}
	changing, err := r.Store().Versions(r.id)
	if err != nil {
		return err
	}
	j := judgement{Review: r, before: map[string]unreviewed.File{}, merged: map[string][]unreviewed.File{}}
	j.users = provenance{git: r.git(), tips: r.start.Tips, held: held}
	for _, v := range changing {
		j.before[string(v.Path)] = v.Users
	}
	if r.GitDir != "" {
		if err := j.judgeRepository(ctx); err != nil {
			return err
		}
	}
	if !onDisk {
		return nil
	}
	return errors.Join(j.judgeFiles(ctx, own), r.disarmRebase())
}

func (j *judgement) judgeRepository(ctx context.Context) error {
	g := j.users.git
	now, err := j.look(ctx)
	if err != nil {
		return err
	}
	j.committed = provenance{git: g, tips: now.Tips}
	if err := j.markAdded(ctx, now); err != nil {
		return err
	}
	commits, err := j.newCommits(ctx, now.Tips)
	if err != nil {
		return err
	}
	changes, err := g.changes(ctx, commits)
	if err != nil {
		return err
	}
	changes = slices.DeleteFunc(changes, func(c change) bool { return !j.isGuarded(c.Path) })
	changes = append(changes, slices.DeleteFunc(now.Staged, func(c change) bool { return slices.Contains(j.start.Staged, c) })...)
	if len(changes)+len(j.before) == 0 {
		return nil
	}
	if now.Head != "" && !slices.Contains(commits, now.Head) {
		tree, err := g.tree(ctx, now.Head)
		if err != nil {
			return err
		}
		j.users.likely, j.committed.likely = []map[string]blob{tree}, []map[string]blob{tree}
	} else if j.users.likely, err = j.treesBelow(ctx, now.Head); err != nil {
		return err
	}
	if j.fetched, err = j.fetchedChanges(ctx, commits); err != nil {
		return err
	}
	judged := map[change]bool{}
	for _, c := range changes {
		if !judged[c] {
			judged[c] = true
			err = errors.Join(err, j.judgeCommitted(ctx, c))
		}
	}
	return err
}

// markAdded keeps git from becoming a way to read a hidden file, because a command has put its path into the index or HEAD.
func (j *judgement) markAdded(ctx context.Context, now start) error {
	if len(j.Untracked) == 0 {
		return nil
	}
	tree, err := j.users.git.tree(ctx, now.Head, j.Untracked...)
	paths := slices.Collect(maps.Keys(tree))
	for _, c := range now.Staged {
		paths = append(paths, c.Path)
	}
	for _, path := range paths {
		if slices.ContainsFunc(j.Untracked, func(hidden string) bool { return strings.HasPrefix(path+"/", hidden+"/") }) {
			err = errors.Join(err, j.Store().Add("", unreviewed.Version{Path: events.Path(path), Added: true}))
		}
	}
	return err
}

// newCommits returns those that tips lead to and the start's did not, parents first.
func (j *judgement) newCommits(ctx context.Context, tips []string, options ...string) ([]string, error) {
	old := map[string]bool{}
	var input strings.Builder
	for _, tip := range j.start.Tips {
		old[tip] = true
		input.WriteString("^" + tip + "\n")
	}
	tips = slices.DeleteFunc(slices.Clone(tips), func(tip string) bool { return old[tip] || tip == "" })
	if len(tips) == 0 {
		return nil, nil
	}
	args := append([]string{"rev-list", "--stdin", "--ignore-missing", "--topo-order", "--reverse"}, options...)
	out, err := j.users.git.Run(ctx, input.String()+strings.Join(tips, "\n")+"\n", args...)
	return strings.Fields(out), err
}

// treesBelow returns the trees of the user's commits on which the command has built head.
func (j *judgement) treesBelow(ctx context.Context, head string) (trees []map[string]blob, err error) {
	commits, err := j.newCommits(ctx, []string{head}, "--boundary")
	for _, commit := range commits {
		if commit, isBoundary := strings.CutPrefix(commit, "-"); isBoundary && err == nil {
			var tree map[string]blob
			tree, err = j.users.git.tree(ctx, commit)
			trees = append(trees, tree)
		}
	}
	return trees, err
}

// fetchedChanges returns the changes of the new commits on remote-tracking branches, if the command can have fetched them.
func (j *judgement) fetchedChanges(ctx context.Context, commits []string) ([]change, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	g := j.users.git
	urls, _ := g.List(ctx, "config", "-z", "--get-regexp", `^remote\..*\.url$`) // it fails if there is none
	if !slices.ContainsFunc(urls, func(entry string) bool { return j.CanFetch(entry[strings.IndexByte(entry, '\n')+1:]) }) {
		return nil, nil
	}
	out, err := g.Run(ctx, "", "rev-list", "--no-walk=unsorted", "--remotes")
	if err != nil {
		return nil, err
	}
	remote, err := j.newCommits(ctx, strings.Fields(out))
	if err != nil {
		return nil, err
	}
	return g.changes(ctx, remote)
}

// known returns the versions of a path that are the user's, although they may be in no commit.
func (j *judgement) known(path string) (known []unreviewed.File) {
	add := func(from string, f unreviewed.File) {
		if !unreviewed.Holds(j.users.held, from, f) {
			known = append(known, f)
		}
	}
	add(path, j.usersFile(path))
	if j.Classify(path) == Loadable { // it may have been moved here with its directory
		for from, f := range j.before {
			add(from, f)
		}
	}
	return append(known, j.merged[path]...)
}

// usersFile returns what was at a path before the command, or is there if the command left it alone.
func (j *judgement) usersFile(path string) unreviewed.File {
	f, changed := j.before[path]
	if !changed {
		f, _ = unreviewed.Read(filepath.Join(j.Top, path)) // what cannot be read is no version to load
	}
	for _, v := range j.users.held {
		if string(v.Path) == path && v.Hash == f.Hash() && f.Exists() && !v.Added {
			return v.Users
		}
	}
	return f
}

func (j *judgement) judgeCommitted(ctx context.Context, c change) error {
	if c.Blob.ID == "" && j.Classify(c.Path) == Loadable {
		return nil
	}
	files, err := j.users.git.files(ctx, c.Blob)
	if err != nil {
		return err
	}
	from, lines, err := j.users.of(ctx, c.Path, files[0], j.known(c.Path)...)
	switch {
	case err != nil:
		return err
	case from == fromUser, c.Blob.ID == "" && slices.Contains(j.fetched, c):
		j.merged[c.Path] = append(j.merged[c.Path], files[0])
		return nil
	}
	return j.hold(c.Path, files[0], lines)
}

func (j *judgement) hold(path string, f unreviewed.File, lines []events.Hash) error {
	v := unreviewed.Version{Path: events.Path(path), Hash: f.Hash(), Lines: lines, Users: j.usersFile(path)}
	if f.Exists() && !unreviewed.Holds(j.users.held, path, f) {
		j.Notef("Spool does not load the new version of %s, which is not the user's, until the user has reviewed it and run `%s`.", path, unreviewed.AcceptCommand)
	}
	j.users.held = append(j.users.held, v)
	return j.Store().Add("", v)
}

func (j *judgement) judgeFiles(ctx context.Context, own func(path string) bool) error {
	var back []string
	for _, path := range slices.Sorted(maps.Keys(j.before)) {
		now, err := unreviewed.Read(filepath.Join(j.Top, path))
		if err != nil {
			now = unreviewed.File{Mode: fs.ModeIrregular}
		}
		// What somebody else has changed since is theirs.
		if now.Hash() == j.before[path].Hash() || own != nil && !own(path) {
			continue
		}
		putBack, err := j.judgeFile(ctx, path, now, own != nil)
		if err != nil {
			return err
		}
		if putBack {
			back = append(back, path)
		}
	}
	return j.putBack(back)
}

// judgeFile reports whether a file must be put back. certain says that its state is the command's work, and not perhaps the user's.
func (j *judgement) judgeFile(ctx context.Context, path string, now unreviewed.File, certain bool) (putBack bool, err error) {
	class := j.Classify(path)
	if class == Unprotected || class == Loadable && !now.Exists() {
		return false, nil
	}
	if class != Outside {
		from, lines, err := j.users.of(ctx, path, now, j.known(path)...)
		fetched := slices.ContainsFunc(j.fetched, func(c change) bool { return c.Path == path })
		switch {
		case err != nil:
			return false, err
		case from == fromCommand && class == Protected && certain && !fetched:
			j.Notef("%s is protected, and git can only give it a version from the user's commits. It was put back as it was; "+
				"the index or a commit may still have the other version.", path)
			return true, nil
		case from != fromUser && now.Exists():
			return false, j.hold(path, now, lines)
		case class == Loadable:
			return false, nil
		}
	}
	lost, err := j.isLost(ctx, path, now)
	if lost {
		j.Notef("%s had changes of the user's that no commit has, which no rewind could bring back. It was put back as it was.", path)
	}
	return lost, err
}

// isLost reports whether the state before the command is neither in a commit nor part of the present one, which is.
func (j *judgement) isLost(ctx context.Context, path string, now unreviewed.File) (bool, error) {
	before := j.before[path]
	if !before.Exists() || unreviewed.Holds(j.users.held, path, before) {
		return false, nil
	}
	if j.headTree == nil {
		var err error
		if j.headTree, err = j.users.git.tree(ctx, j.start.Head); err != nil {
			return false, err
		}
	}
	if j.headTree[path].is(before) {
		return false, nil
	}
	from, added, err := j.committed.of(ctx, path, before)
	if err != nil || from != fromCommand {
		return false, err
	}
	if !now.Exists() {
		return true, nil
	}
	// A stash that was applied to another commit has the added lines still.
	lines := now.Lines()
	if len(added) > 0 && !slices.ContainsFunc(added, func(line events.Hash) bool { return !slices.Contains(lines, line) }) {
		return false, nil
	}
	from, _, err = j.committed.of(ctx, path, now)
	return from == fromUser, err
}

// putBack removes first, since a directory or a link may be where a file was.
func (j *judgement) putBack(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	root, err := os.OpenRoot(j.Top)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range slices.Backward(paths) {
		if info, err := root.Lstat(path); err == nil && (info.IsDir() || !j.before[path].Exists()) {
			_ = root.Remove(path) // a directory that stays fails the write below
		}
	}
	for _, path := range paths {
		if f := j.before[path]; f.Exists() {
			err = errors.Join(err, replace(root, path, f))
		}
	}
	return err
}

// replace makes a new file, since a command may have the old one open.
func replace(root *os.Root, path string, f unreviewed.File) error {
	if err := root.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary := filepath.Join(filepath.Dir(path), ".spool-"+rand.Text())
	defer func() { _ = root.Remove(temporary) }() // it is gone after the rename
	if f.IsLink() {
		return cmp.Or(root.Symlink(string(f.Content), temporary), root.Rename(temporary, path))
	}
	if err := cmp.Or(root.WriteFile(temporary, f.Content, 0o600), root.Chmod(temporary, f.Mode)); err != nil {
		return err
	}
	return root.Rename(temporary, path)
}

var execLine = regexp.MustCompile(`(?m)^[ \t]*(?:x|exec)[ \t].*$`)

const todoList = "rebase-merge/git-rebase-todo"

func (r *Review) rebaseCommands() []string {
	own, _ := gitDir(r.Top)
	list, _ := unreviewed.Read(filepath.Join(own, todoList)) // disarmRebase reports it
	return execLine.FindAllString(string(list.Content), -1)
}

// disarmRebase comments out the commands that `git rebase --continue` would run outside the sandbox.
func (r *Review) disarmRebase() error {
	own, _ := gitDir(r.Top)
	list, err := unreviewed.Read(filepath.Join(own, todoList))
	if err != nil || r.GitDir == "" {
		return err
	}
	disarmed := execLine.ReplaceAllStringFunc(string(list.Content), func(line string) string {
		if slices.Contains(r.start.Exec, line) {
			return line
		}
		return "# " + line
	})
	if disarmed == string(list.Content) {
		return nil
	}
	r.Notef("The exec lines of the unfinished rebase were turned into comments, since git would run them outside the sandbox.")
	root, err := os.OpenRoot(own)
	if err != nil {
		return err
	}
	defer root.Close()
	return replace(root, todoList, unreviewed.File{Mode: list.Mode, Content: []byte(disarmed)})
}
