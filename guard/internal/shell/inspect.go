package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxStatementSize bounds the source of a list or pipeline that is matched by itself. The whole line always is.
const maxStatementSize = 4 << 10

// inspect notes what a node does besides running commands.
func (a *analysis) inspect(node syntax.Node, script string) {
	source := func() string {
		end := min(node.End().Offset(), uint(len(script)))
		return script[min(node.Pos().Offset(), end):end]
	}
	switch node := node.(type) {
	case *syntax.Stmt:
		text := strings.TrimRight(source(), ";& \t")
		if _, ok := node.Cmd.(*syntax.CallExpr); ok {
			a.simple = append(a.simple, squeeze(text))
		} else if len(text) <= maxStatementSize {
			a.compound = append(a.compound, squeeze(text))
		}
	case *syntax.Redirect:
		a.redirect(node)
	case *syntax.ParamExp:
		a.parameter(node, source())
	case *syntax.Word:
		a.quotesCode = a.quotesCode || holdsCode(word(node))
	case *syntax.Assign:
		a.evaluates = a.evaluates || node.Index != nil
	case *syntax.ArrayElem:
		a.evaluates = a.evaluates || node.Index != nil
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		a.evaluates = a.evaluates || strings.Trim(strings.TrimPrefix(source(), "$"), "0123456789+-*/%() ") != ""
	case *syntax.BinaryTest:
		a.evaluates = a.evaluates || strings.HasPrefix(node.Op.String(), "-")
	case *syntax.UnaryTest:
		a.evaluates = a.evaluates || node.Op == syntax.TsVarSet || node.Op == syntax.TsRefVar
	case *syntax.CoprocClause:
		a.extra("it starts a coprocess")

	// In these the parser and bash can disagree on where a command is.
	case *syntax.ExtGlob:
		if holdsCode(source()) {
			a.unclear("it has a command in a pattern")
		}
	case *syntax.CmdSubst:
		if node.Backquotes && strings.Contains(source(), `\`) {
			a.unclear("it has a backslash between backquotes")
		}
	case *syntax.Comment:
		if strings.HasSuffix(strings.TrimSuffix(node.Text, "\n"), `\`) {
			a.unclear("it has a comment that ends in a backslash")
		}
	}
}

func holdsCode(text string) bool {
	return strings.Contains(text, "$(") || strings.Contains(text, "`") || strings.Contains(text, "<(") || strings.Contains(text, ">(")
}

func (a *analysis) parameter(p *syntax.ParamExp, source string) {
	index, _ := p.Index.(*syntax.Word)
	plainIndex := p.Index == nil || index != nil && index.Lit() != "" && strings.Trim(index.Lit(), "@*0123456789") == ""
	a.evaluates = a.evaluates || p.Excl || p.Slice != nil || !plainIndex || p.Exp != nil && p.Exp.Op == syntax.OtherParamOps
	if p.Exp != nil && (p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull) {
		a.extra("it sets a variable within an expansion")
	}
	// Whether quotes count in here depends on the quotes around it.
	if holdsCode(source) && (p.Slice != nil || strings.Contains(source, "'") || strings.Contains(source, "<(") || strings.Contains(source, ">(")) {
		a.unclear("it has a command within a parameter expansion")
	}
}

func (a *analysis) redirect(r *syntax.Redirect) {
	if r.N != nil && strings.HasPrefix(r.N.Value, "{") {
		a.extra("it sets a variable in a redirection")
	}
	switch target := word(r.Word); {
	case r.Op == syntax.Hdoc, r.Op == syntax.DashHdoc, r.Op == syntax.WordHdoc:
	case (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && strings.Trim(target, "0123456789-") == "" && !strings.Contains(strings.TrimSuffix(target, "-"), "-"):
	case slices.Contains([]string{"/dev/null", "/dev/stdout", "/dev/stderr"}, target):
	case r.Op == syntax.RdrIn:
		a.Reads = appendCertain(a.Reads, []string{target})
		// Bash opens a connection for /dev/tcp/HOST/PORT.
		if !certain(target) || strings.HasPrefix(target, "/dev/") {
			a.extra("it reads from a device or a computed name")
		}
	default:
		a.extra("it writes to a file through a redirection")
		if certain(target) {
			a.Writes = append(a.Writes, target)
		}
	}
}
