package runners_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

// A move is a reply of the model, or something that the user does between two.
type move func(p *process, dir string)

func replyWith(list ...scripted.Call) move {
	return func(p *process, dir string) { p.do("s", dir, list...) }
}

func userRuns(script string) move { return func(_ *process, dir string) { sh(dir, script) } }

func userUndoes(p *process, _ string) { must(p.Rewind(p.world.ctx, "s", runners.Rewind{})) }

func TestAWriteReplacesOnlyWhatTheModelHasSeen(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	const (
		written  = "Replaced"
		unread   = "you have not seen all that it holds"
		outdated = "has changed since you last read it"
	)
	lines := func(offset, limit int) scripted.Call {
		return toolCall("read_file", "path", "f", "offset", offset, "limit", limit)
	}
	readF, catF, editF := replyWith(readOf("f")), replyWith(shell("cat f")), replyWith(editOf("f", "one", "uno"))
	appends := userRuns("echo mine >>f")
	for name, test := range map[string]struct {
		before []move
		// sameReply are the calls before the write in its reply.
		sameReply []scripted.Call
		path      string
		delegated bool
		want      string
	}{
		"never read":             {want: unread},
		"empty":                  {before: []move{userRuns(": >f")}, want: written},
		"read":                   {before: []move{readF}, want: written},
		"read, then changed":     {before: []move{readF, appends}, want: outdated},
		"read, then emptied":     {before: []move{readF, userRuns(": >f")}, want: outdated},
		"read again":             {before: []move{readF, appends, readF}, want: written},
		"read in the same reply": {before: []move{readF, appends}, sameReply: []scripted.Call{readOf("f")}, want: outdated},
		"made by the user":       {before: []move{readF, userRuns("echo mine >h")}, path: "h", want: unread},

		"its first line read":   {before: []move{readF, appends, replyWith(lines(1, 1))}, want: outdated},
		"its last line read":    {before: []move{readF, appends, replyWith(lines(3, 1))}, want: outdated},
		"read with a gap":       {before: []move{appends, replyWith(lines(1, 1), lines(3, 1))}, want: unread},
		"read in pieces":        {before: []move{appends, replyWith(lines(3, 1), lines(1, 2))}, want: written},
		"two versions' pieces":  {before: []move{replyWith(lines(1, 1)), appends, replyWith(lines(2, 9))}, want: unread},
		"read, then a piece":    {before: []move{readF, replyWith(lines(1, 1))}, want: written},
		"longer than one read":  {before: []move{userRuns("seq 3000 >f"), readF}, want: unread},
		"a line that was cut":   {before: []move{userRuns("seq -s, 3000 >f"), readF}, want: unread},
		"printed":               {before: []move{catF}, want: written},
		"printed, then changed": {before: []move{catF, userRuns("sed -i /two/d f")}, want: unread},

		"edited":                     {before: []move{readF, editF}, want: written},
		"edited in the same reply":   {before: []move{readF}, sameReply: []scripted.Call{editOf("f", "one", "uno")}, want: written},
		"edited unread":              {before: []move{editF}, want: unread},
		"printed and edited":         {before: []move{catF, editF}, want: written},
		"printed, changed, edited":   {before: []move{catF, appends, editF}, want: unread},
		"read, changed, edited":      {before: []move{readF, appends, editF}, want: outdated},
		"changed by a command":       {before: []move{readF, replyWith(shell("sed -i s/o/0/ f g"))}, want: written},
		"saved again by a command":   {before: []move{replyWith(shell("cat f; sed -i s/nomatch/y/ f"))}, want: written},
		"made by a command":          {before: []move{replyWith(shell("seq 3 >h"))}, path: "h", want: written},
		"copied to an ignored place": {before: []move{readF, replyWith(shell("cp f ignored/env"))}, path: "ignored/env", want: written},
		"moved":                      {before: []move{readF, replyWith(shell("mv f h"))}, path: "h", want: written},
		"changed and moved":          {before: []move{readF, appends, replyWith(shell("mv f h"))}, path: "h", want: unread},
		"changed and converted":      {before: []move{readF, appends, replyWith(shell("sort f >h; rm f"))}, path: "h", want: unread},
		"swapped with an unread one": {before: []move{readF, replyWith(shell("mv f t; mv g f; mv t g"))}, want: outdated},
		"written, then put back":     {before: []move{catF, replyWith(write("f", "x")), userRuns("printf 'one\\ntwo\\n' >f")}, want: outdated},
		"written and undone":         {before: []move{readF, replyWith(write("f", "x")), userUndoes}, want: written},

		"by a child, after a change": {before: []move{readF, appends}, delegated: true, want: unread},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newNursery(t, obeying)
			p := w.start(w.data)
			dir := project(t, "printf 'one\\ntwo\\n' >f; echo other >g; mkdir ignored; echo ignored >.gitignore")
			for _, step := range test.before {
				step(p, dir)
			}
			path := test.path
			if path == "" {
				path = "f"
			}
			call, want := write(path, "new\n"), contentOf(dir, path)
			if test.delegated {
				call = delegate(call)
			}
			if test.want == written {
				want = "new\n"
			}
			p.do("s", dir, append(test.sameReply, call)...)
			if result := p.results("s", 1)[0]; !strings.Contains(result, test.want) {
				t.Errorf("the result is %q, want one with %q", result, test.want)
			}
			if diff := cmp.Diff(want, contentOf(dir, path)); diff != "" {
				t.Errorf("the file (-want +got):\n%s", diff)
			}
		})
	}
}
