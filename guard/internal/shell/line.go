// Package shell tells which commands a line of bash would run, and matches them
// against the patterns of rules. It runs nothing, and cannot see into programs
// or script files.
package shell

import (
	"cmp"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxSize     = 64 << 10
	maxCommands = 1000
	// maxDepth bounds the syntax tree, in which each && or | of a chain takes two levels.
	maxDepth = 400
	// maxWrappers bounds the commands that run one another, as in sudo env sh -c.
	maxWrappers = 16
)

// Line is what is known of a script.
type Line struct {
	// Commands are all the simple commands, wherever they stand.
	Commands []Command
	// Writes are the files that redirections write, as far as their names are certain.
	Writes []string
	// Reads and Changes are the files that the line gives to usual programs such as cat and rm, or redirects input from.
	Reads, Changes []string
	// Unclear says why the line may run more than Commands, if it may.
	Unclear string
	// Extra says what else the line does that no rule about a command vouches for, if anything.
	Extra string

	source string
	// simple has every spelling of every command that a restriction is held
	// against, and compound has the source of the lists and pipelines.
	simple, compound []string
}

// Analyse reads a script as bash would.
func Analyse(script string) *Line {
	a := analysis{Line: &Line{source: strings.TrimSpace(script)}}
	a.Commands = a.script(script)
	if a.evaluates {
		a.extra("it evaluates or sets a variable in a way that cannot be followed")
		if a.quotesCode {
			a.unclear("it evaluates text that holds a command")
		}
	}
	if a.moves {
		a.Writes, a.Reads, a.Changes = nil, nil, nil
	}
	return a.Line
}

type analysis struct {
	*Line
	commands, depth, wrappers int
	// Arithmetic and subscripts run the $(...) in a variable's value. evaluates says
	// that the line has some, and quotesCode that it has such a value.
	evaluates, quotesCode bool
	// moves says that the line changes its directory.
	moves bool
}

func (a *analysis) unclear(why string) { a.Unclear = cmp.Or(a.Unclear, why) }
func (a *analysis) extra(what string)  { a.Extra = cmp.Or(a.Extra, what) }

// script returns the commands of the line itself, or of a script within it.
func (a *analysis) script(source string) (commands []Command) {
	if len(source) > maxSize {
		a.unclear(fmt.Sprintf("it is over %d KiB", maxSize>>10))
		return nil
	}
	// The parser takes a carriage return for a space, which bash does not.
	if strings.ContainsFunc(source, isControl) {
		a.unclear("it holds a control character")
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(source), "")
	if err != nil {
		a.unclear(fmt.Sprintf("it does not parse (%.200v)", err))
		return nil
	}
	a.compound = append(a.compound, squeeze(source))
	syntax.Walk(file, func(node syntax.Node) bool {
		switch {
		case node == nil:
			a.depth--
			return true
		case a.depth >= maxDepth:
			a.unclear("it is nested too deeply")
			return false
		case a.commands >= maxCommands:
			a.unclear(fmt.Sprintf("it has over %d commands", maxCommands))
			return false
		}
		a.depth++
		commands = append(commands, a.commandsOf(node)...)
		a.inspect(node, source)
		return true
	})
	return commands
}

func isControl(c rune) bool { return c < ' ' && c != '\n' && c != '\t' }

// squeeze leaves one space between the words of a source text.
func squeeze(source string) string { return strings.Join(strings.Fields(source), " ") }

// commandsOf returns what a node itself runs. To set a variable that programs may heed counts as a command.
func (a *analysis) commandsOf(node syntax.Node) []Command {
	switch node := node.(type) {
	case *syntax.CallExpr:
		if len(node.Args) > 0 {
			return []Command{a.command(assignments(node.Assigns), words(node.Args))}
		}
		return a.settings(assignments(node.Assigns)...)
	case *syntax.DeclClause:
		args := assignments(node.Args)
		a.evaluates = a.evaluates || node.Variant.Value != "export" || strings.ContainsAny(strings.Join(args, ""), "[")
		return []Command{a.command(nil, append([]string{node.Variant.Value}, args...))}
	case *syntax.WordIter:
		return a.settings(node.Name.Value + "=" + hole)
	}
	return nil
}

func (a *analysis) settings(assignments ...string) (commands []Command) {
	for _, assignment := range assignments {
		if name, _, _ := strings.Cut(assignment, "="); heeded(name) {
			commands = append(commands, a.command([]string{assignment}, nil))
		}
	}
	return commands
}

// heeded reports whether programs may look at a variable. By convention a script's own are in lower case.
func heeded(name string) bool {
	return name != strings.ToLower(name) || strings.HasSuffix(name, "_proxy") || strings.HasPrefix(name, "npm_")
}
