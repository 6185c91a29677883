package runners_test

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/go/packages"
)

// brokenPackage breaks each rule on purpose.
const brokenPackage = "runners/testdata/rules"

func TestTheLoopImportsNoMachine(t *testing.T) {
	t.Parallel()
	const loop, table = "runners/internal/loop", "runners/internal/machines"
	// Whatever implements the loop's interfaces imports it, so the compiler forbids most of these. This also covers their parts.
	banned := []string{table, "runners/internal/toolbox", "runners/internal/inference", "runners/internal/script", "runners/internal/ingest"}
	for _, imported := range list(t, "Imports", table)[table] {
		if name, ours := strings.CutPrefix(imported, module); ours && top(name) == "runners" && name != loop {
			banned = append(banned, name)
		}
	}
	if !slices.Contains(banned, "runners/internal/agent") {
		t.Fatalf("the table does not import the agent's machine, so this test does not know the machines: %q", banned)
	}
	for _, dep := range list(t, "Deps", loop)[loop] {
		if slices.Contains(banned, strings.TrimPrefix(dep, module)) {
			t.Errorf("the loop pulls in %s", dep)
		}
	}
}

// TestLong_RulesOfTheSource checks the types of the module once, for all the rules that need them.
func TestLong_RulesOfTheSource(t *testing.T) {
	t.Parallel()
	mode := packages.NeedName | packages.NeedImports | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	// Without cgo, the packages are those that the build of the command has compiled already.
	all, err := packages.Load(&packages.Config{Mode: mode, Env: append(os.Environ(), "CGO_ENABLED=0")}, module+"...", module+brokenPackage)
	if err != nil || packages.PrintErrors(all) > 0 {
		t.Fatalf("the module does not load: %v", err)
	}
	for name, rule := range map[string]struct {
		check  func([]*packages.Package) []violation
		remedy string
		// broken is what the check must find in brokenPackage.
		broken []string
	}{
		"Next does no IO": {
			check: ioInNext, remedy: "move it into a loop.Load or a loop.Effect",
			broken: []string{"load, which takes a context", "os.ReadFile", "os.Stat", "time.Now"},
		},
		"only the table knows the kinds": {
			check: kindComparisons, remedy: "ask for a trait of events/kind.go",
			broken: []string{"s.Kind != events.KindAgent", `string(s.Kind) == "workflow"`, "switch s.Kind"},
		},
		"only the workspace knows whether it is portable": {
			check: portableTests, remedy: "ask a method of projections/workspace.go, or the Workspace",
			broken: []string{"nil != s.WorkspaceState.Portable", "s.Portable == nil"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var broken []string
			for _, v := range rule.check(all) {
				if path.Dir(v.file) == brokenPackage {
					broken = append(broken, v.what)
				} else {
					t.Errorf("%s:%d: %s%s: %s", v.file, v.line, v.what, v.route, rule.remedy)
				}
			}
			slices.Sort(broken)
			if diff := cmp.Diff(rule.broken, broken); diff != "" {
				t.Errorf("in %s (-want +got):\n%s", brokenPackage, diff)
			}
		})
	}
}

// violation is a place that breaks a rule. file is relative to the module.
type violation struct {
	file string
	line int
	what string
	// route says how the place is reached, if that matters.
	route string
}

func violationAt(pkg *packages.Package, n ast.Node, what string) violation {
	at := pkg.Fset.Position(n.Pos())
	return violation{file: path.Join(strings.TrimPrefix(pkg.PkgPath, module), filepath.Base(at.Filename)), line: at.Line, what: what}
}

// search returns the nodes for which describe says something, except in the files and folders that are exempt.
func search(all []*packages.Package, exempt []string, describe func(*types.Info, ast.Node) string) (found []violation) {
	for _, pkg := range all {
		for _, file := range pkg.Syntax {
			name := violationAt(pkg, file, "").file
			if slices.ContainsFunc(exempt, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
				continue
			}
			for n := range ast.Preorder(file) {
				if what := describe(pkg.TypesInfo, n); what != "" {
					found = append(found, violationAt(pkg, n, what))
				}
			}
		}
	}
	return found
}

// comparison returns the text of a node if it is == or != with one operand that fits each condition.
func comparison(n ast.Node, one, other func(ast.Expr) bool) string {
	binary, ok := n.(*ast.BinaryExpr)
	if !ok || binary.Op != token.EQL && binary.Op != token.NEQ {
		return ""
	}
	x, y := ast.Unparen(binary.X), ast.Unparen(binary.Y)
	if one(x) && other(y) || one(y) && other(x) {
		return types.ExprString(binary)
	}
	return ""
}

// kindComparisons allows a comparison with "", which asks whether there is a kind at all.
func kindComparisons(all []*packages.Package) []violation {
	return search(all, []string{"events/kind.go", "runners/internal/machines/"}, func(info *types.Info, n ast.Node) string {
		isKind := func(e ast.Expr) bool {
			if call, ok := e.(*ast.CallExpr); ok && info.Types[call.Fun].IsType() {
				e = call.Args[0]
			}
			return fmt.Sprint(info.TypeOf(e)) == module+"events.Kind"
		}
		isConstant := func(e ast.Expr) bool {
			value := info.Types[e].Value
			return value != nil && value.String() != `""`
		}
		if choice, ok := n.(*ast.SwitchStmt); ok && choice.Tag != nil && isKind(choice.Tag) {
			return "switch " + types.ExprString(choice.Tag)
		}
		return comparison(n, isKind, isConstant)
	})
}

func portableTests(all []*packages.Package) []violation {
	exempt := []string{"projections/workspace.go", "runners/internal/workspace/", "runners/internal/portable/"}
	return search(all, exempt, func(info *types.Info, n ast.Node) string {
		isPortable := func(e ast.Expr) bool {
			selector, ok := e.(*ast.SelectorExpr)
			if !ok {
				return false
			}
			field := info.Uses[selector.Sel]
			return field != nil && field.Pkg() != nil && field.Pkg().Path() == module+"projections" && fmt.Sprint(field.Type()) == "*"+module+"events.Portable"
		}
		return comparison(n, isPortable, func(e ast.Expr) bool { return info.Types[e].IsNil() })
	})
}
