package shell

import (
	"path"
	"slices"
	"strings"
)

// Command is one simple command.
type Command struct {
	assignments, words []string
	// text is what an allowing pattern must match: all of the command, with its words kept apart.
	text string
	// inner are the commands that this one runs in its turn. If it is transparent, it does nothing else.
	inner       []Command
	transparent bool
}

func (a *analysis) command(assignments, words []string) Command {
	a.commands++
	all := slices.Concat(assignments, words)
	for i := range all {
		all[i] = strings.ReplaceAll(all[i], " ", blank)
	}
	c := Command{assignments: assignments, words: words, text: strings.Join(all, " ")}
	if len(assignments) > 0 {
		a.simple = append(a.simple, strings.ReplaceAll(c.text, blank, " "))
	}
	if len(words) == 0 {
		return c
	}
	if !certain(words[0]) {
		a.unclear("the name of a command is computed")
	}
	// Where file names ignore case, RM runs rm.
	program, args := strings.ToLower(path.Base(words[0])), words[1:]
	a.spell(words[0], args)
	a.noteFiles(program, args)
	if program != words[0] {
		a.spell(program, args)
	}
	a.wrappers++
	if a.wrappers > maxWrappers {
		a.unclear("it is nested too deeply")
	} else {
		c.inner = a.inner(program, args)
	}
	a.wrappers--
	c.transparent = wrappers[words[0]].transparent && len(assignments) == 0 && len(c.inner) == 1 &&
		certain(strings.Join(words[:len(words)-len(c.inner[0].words)], ""))
	return c
}

func (a *analysis) spell(program string, args []string) {
	a.simple = append(a.simple, strings.Join(append([]string{program}, args...), " "))
}

// inner returns the commands that a program runs because of its arguments.
func (a *analysis) inner(program string, args []string) []Command {
	switch program {
	case "sh", "bash", "dash", "zsh", "ksh", "ash":
		return a.shell(args)
	case "eval":
		a.unclear("it uses eval")
		return a.nested(strings.Join(args, " "))
	case "watch":
		return a.nested(strings.Join(options{"nq", "interval equexit"}.skip(args), " "))
	case "trap":
		args = (options{}).skip(args)
		if len(args) > 1 {
			return a.nested(args[0])
		}
	case "find":
		return a.find(args)
	case "git":
		if rest := (options{"Cc", "git-dir work-tree namespace"}).skip(args); len(rest) < len(args) {
			a.spell(program, rest)
		}
	case "source", ".":
		if len(args) > 0 && !isFile(args[0]) {
			a.unclear("it runs a script that it computes")
		}
	case "alias", "hash", "enable", "su":
		a.unclear("it uses " + program)
	case "cd", "pushd", "popd":
		a.moves = true
	// These can take the name of a variable, which may have a subscript, or be PATH.
	case "test", "[":
		a.evaluates = a.evaluates || slices.Contains(args, "-v") || len(args) > 1 && !certain(args[0]) && strings.Contains(args[1], "[")
	case "printf":
		a.evaluates = a.evaluates || len(args) > 0 && (strings.HasPrefix(args[0], "-v") || strings.HasPrefix(args[0], hole))
	case "read", "unset", "mapfile", "readarray", "let":
		a.evaluates = a.evaluates || slices.ContainsFunc(args, func(arg string) bool { return strings.ContainsAny(arg, "["+hole) || heeded(arg) })
	default:
		return a.unwrap(program, args)
	}
	return nil
}

func isFile(name string) bool {
	return certain(name) && name != "-" && !strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/proc/")
}

// nested returns the commands of a script that is an argument.
func (a *analysis) nested(script string) []Command {
	if !certain(script) {
		a.unclear("it runs a script that it computes")
	}
	return a.script(strings.ReplaceAll(script, hole, "${_}"))
}

func (a *analysis) shell(args []string) []Command {
	rest := options{"oO", "rcfile init-file"}.skip(args)
	has := func(letter string) bool {
		return slices.ContainsFunc(args[:len(args)-len(rest)], func(arg string) bool {
			return strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, letter)
		})
	}
	switch {
	case len(rest) > 0 && strings.HasPrefix(rest[0], "+"):
		a.unclear("it starts a shell with a + option")
	case len(rest) > 0 && has("c"):
		return a.nested(rest[0])
	case slices.Equal(args, []string{"--version"}):
	case len(rest) == 0 || has("s") || !isFile(rest[0]):
		a.unclear("it runs a script that it computes")
	}
	return nil
}

func (a *analysis) find(args []string) (commands []Command) {
	for i := 0; i < len(args); i++ {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[i]) {
			continue
		}
		var words []string
		for i++; i < len(args) && args[i] != ";" && (args[i] != "+" || args[i-1] != "{}"); i++ {
			words = append(words, strings.ReplaceAll(args[i], "{}", hole))
		}
		commands = append(commands, a.command(nil, words))
	}
	return commands
}
