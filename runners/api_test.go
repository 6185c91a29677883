package runners_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var stablePackages = []string{"events", "projections", "runners", "runners/client", "runners/model", "runners/model/scripted", "runners/tools"}

// A line that goes or changes breaks somebody's program, and needs an upgrade step in CHANGELOG.md.
func TestTheStableAPIIsAsListed(t *testing.T) {
	t.Parallel()
	var got []string
	for _, pkg := range stablePackages {
		files, err := filepath.Glob(filepath.Join("..", pkg, "*.go"))
		if err != nil || len(files) == 0 {
			t.Fatalf("%s has no files: %v", pkg, err)
		}
		for _, name := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for _, line := range exportedIn(file) {
				got = append(got, pkg+": "+line+"\n")
			}
		}
	}
	slices.Sort(got)
	const listing = "testdata/api.txt"
	if *update {
		if err := os.WriteFile(listing, []byte(strings.Join(got, "")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(listing)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(slices.Collect(strings.Lines(string(want))), got); diff != "" {
		t.Errorf("the stable API has changed; if that is meant, run this test with -update (-listed +now):\n%s", diff)
	}
}

func exportedIn(file *ast.File) (lines []string) {
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Name.IsExported() && decl.Recv == nil {
				lines = append(lines, "func "+decl.Name.Name+signature(decl.Type))
			} else if decl.Name.IsExported() {
				receiver := types.ExprString(decl.Recv.List[0].Type)
				if ast.IsExported(strings.TrimPrefix(receiver, "*")) {
					lines = append(lines, fmt.Sprintf("method (%s) %s%s", receiver, decl.Name, signature(decl.Type)))
				}
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				lines = append(lines, exportedInSpec(decl.Tok, spec)...)
			}
		}
	}
	return lines
}

func exportedInSpec(keyword token.Token, spec ast.Spec) (lines []string) {
	switch spec := spec.(type) {
	case *ast.ValueSpec:
		for _, name := range spec.Names {
			if name.IsExported() {
				lines = append(lines, fmt.Sprint(keyword, " ", name))
			}
		}
	case *ast.TypeSpec:
		if !spec.Name.IsExported() {
			return nil
		}
		var members []*ast.Field
		kind := ""
		switch defined := spec.Type.(type) {
		case *ast.StructType:
			kind, members = "struct", defined.Fields.List
		case *ast.InterfaceType:
			kind, members = "interface", defined.Methods.List
		default:
			kind = types.ExprString(defined)
		}
		lines = append(lines, fmt.Sprintf("type %s %s", spec.Name, kind))
		for _, member := range members {
			if len(member.Names) == 0 {
				lines = append(lines, fmt.Sprintf("type %s embeds %s", spec.Name, types.ExprString(member.Type)))
			}
			for _, name := range member.Names {
				if name.IsExported() {
					lines = append(lines, fmt.Sprintf("type %s has %s %s", spec.Name, name, types.ExprString(member.Type)))
				}
			}
		}
	}
	return lines
}

// signature leaves out the names of parameters, which no caller depends on.
func signature(fn *ast.FuncType) string {
	list := func(fields *ast.FieldList) string {
		var all []string
		for _, field := range fields.List {
			all = append(all, slices.Repeat([]string{types.ExprString(field.Type)}, max(len(field.Names), 1))...)
		}
		return "(" + strings.Join(all, ", ") + ")"
	}
	if fn.Results == nil {
		return list(fn.Params)
	}
	return list(fn.Params) + " " + list(fn.Results)
}
