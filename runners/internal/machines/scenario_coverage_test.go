package machines

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
)

// shownIn returns, sorted, what the first group of a pattern matches in the lines of the scenarios.
func shownIn(t *testing.T, pattern string) []string {
	line, shown := regexp.MustCompile(`(?m)^`+pattern), map[string]bool{}
	for _, path := range scenarioFiles(t) {
		text, err := os.ReadFile(path)
		check(t, err)
		for _, match := range line.FindAllSubmatch(text, -1) {
			shown[string(match[1])] = true
		}
	}
	return slices.Sorted(maps.Keys(shown))
}

func TestEveryTypeOfEventHasAScenario(t *testing.T) {
	var known []string
	for name := range events.Payloads() {
		known = append(known, string(name))
	}
	slices.Sort(known)
	if diff := cmp.Diff(known, shownIn(t, `(?:event|decision|intent) \d+ (\S+)`)); diff != "" {
		t.Errorf("add a scenario to testdata for each type with a minus (-known +shown):\n%s", diff)
	}
}

func TestEveryLoadAndEffectHasAScenario(t *testing.T) {
	named := map[string]bool{}
	check(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for n := range ast.Preorder(file) {
			kind, name := stepIn(n)
			if literal, ok := name.(*ast.BasicLit); ok {
				named[fmt.Sprint(kind, " ", literal.Value)] = true
			}
		}
		return nil
	}))
	if diff := cmp.Diff(slices.Sorted(maps.Keys(named)), shownIn(t, `((?:load|effect) "[^"]+")`)); diff != "" {
		t.Errorf("add a scenario to testdata for each step with a minus (-in the source +shown):\n%s", diff)
	}
}

// stepIn returns the name of the step that a node makes: a literal of loop.Load or loop.Effect, or a call of host.Input.Need.
func stepIn(n ast.Node) (kind string, name ast.Expr) {
	switch n := n.(type) {
	case *ast.CallExpr:
		if method, ok := n.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "Need" && len(n.Args) == 3 {
			return "load", n.Args[1]
		}
	case *ast.CompositeLit:
		kind = map[string]string{"loop.Load": "load", "loop.Effect": "effect"}[types.ExprString(n.Type)]
		for _, element := range n.Elts {
			if field, ok := element.(*ast.KeyValueExpr); ok && kind != "" && types.ExprString(field.Key) == "Name" {
				return kind, field.Value
			}
		}
	}
	return "", nil
}
