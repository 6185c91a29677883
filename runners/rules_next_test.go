package runners_test

import (
	"fmt"
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// doesIO matches the full names of the functions of other modules that reach outside the process, or read the clock or chance.
var doesIO = regexp.MustCompile(`^\(?\*?(` + strings.Join([]string{
	`(os|os/exec|os/signal|os/user|syscall|log|log/slog|crypto/rand|math/rand|math/rand/v2|golang\.org/x/sys/\w+)\.`,
	`net\.(Dial|Listen|Lookup|Resolve|Conn)`,
	`net/http\.(Client|Transport|Server|Get|Head|Post|Serve|Listen)`,
	`github\.com/(nats-io|cockroachdb)/`,
	`path/filepath\.(Abs|EvalSymlinks|Glob|Walk)`,
	`time\.(Now|Since|Until|Sleep|After|Tick|NewTimer|NewTicker|LoadLocation)`,
	`fmt\.(Print|Scan)`,
}, "|") + `)`)

// doesNoIO has the functions that only seem to.
var doesNoIO = []string{
	// It reads a variable of the process.
	"os.UserHomeDir",
	// It would follow links if its call had a Resolve, and hooks give it none.
	module + "guard.MayCover",
}

// ioInNext follows each planner's Next through all that it may call.
//
// A function that takes a context is a load or an effect. Next may hand one over, which is not followed, and may not call one.
// A method of one of the module's interfaces stands for all that implement it. A field or a
// variable of a package that holds a function stands for all that is ever stored in it.
func ioInNext(all []*packages.Package) []violation {
	g := &callGraph{code: map[types.Object][]code{}, stored: map[ast.Node]bool{}, caller: map[types.Object]types.Object{}}
	var planner *types.Interface
	for _, pkg := range all {
		g.add(pkg)
		if pkg.PkgPath == module+"runners/internal/loop" {
			planner = pkg.Types.Scope().Lookup("Planner").Type().Underlying().(*types.Interface)
		}
	}
	for method := range planner.Methods() {
		if method.Name() == "Next" {
			g.reach(method, nil)
		}
	}
	for i := 0; i < len(g.reached); i++ {
		g.follow(g.reached[i])
	}
	return g.found
}

type callGraph struct {
	// code has the body of each function, and the values of each field or variable that holds functions.
	code map[types.Object][]code
	// stored marks the places that only put a function into a field, which does not run it.
	stored map[ast.Node]bool
	// concrete has the module's types that may implement an interface.
	concrete []types.Type

	reached []types.Object
	caller  map[types.Object]types.Object
	found   []violation
}

type code struct {
	pkg  *packages.Package
	node ast.Node
}

func (g *callGraph) add(pkg *packages.Package) {
	for _, file := range pkg.Syntax {
		for n := range ast.Preorder(file) {
			switch n := n.(type) {
			case *ast.FuncDecl:
				if n.Body != nil {
					g.code[pkg.TypesInfo.Defs[n.Name]] = []code{{pkg, n.Body}}
				}
			case *ast.TypeSpec:
				if t := pkg.TypesInfo.Defs[n.Name].Type(); !types.IsInterface(t) && n.TypeParams == nil {
					g.concrete = append(g.concrete, types.NewPointer(t))
				}
			case *ast.KeyValueExpr:
				g.addStore(pkg, n.Key, n.Value)
			case *ast.AssignStmt:
				for i := range min(len(n.Lhs), len(n.Rhs)) {
					g.addStore(pkg, n.Lhs[i], n.Rhs[i])
				}
			case *ast.ValueSpec:
				for i := range min(len(n.Names), len(n.Values)) {
					g.addStore(pkg, n.Names[i], n.Values[i])
				}
			}
		}
	}
}

func (g *callGraph) addStore(pkg *packages.Package, target, value ast.Expr) {
	name := lastName(target)
	holder, ok := pkg.TypesInfo.ObjectOf(name).(*types.Var)
	if !ok || signatureOf(holder.Type()) == nil {
		return
	}
	if !holder.IsField() && holder.Kind() != types.PackageVar {
		return
	}
	g.code[holder.Origin()] = append(g.code[holder.Origin()], code{pkg, value})
	_, isComputed := value.(*ast.CallExpr)
	g.stored[name], g.stored[value] = true, !isComputed
}

func (g *callGraph) reach(callee, caller types.Object) {
	if _, known := g.caller[callee]; !known {
		g.caller[callee] = caller
		g.reached = append(g.reached, callee)
	}
}

func (g *callGraph) follow(from types.Object) {
	if receiver := signatureOf(from.Type()).Recv(); receiver != nil && types.IsInterface(receiver.Type()) {
		for _, t := range g.concrete {
			if types.Implements(t, receiver.Type().Underlying().(*types.Interface)) {
				method, _, _ := types.LookupFieldOrMethod(t, true, from.Pkg(), from.Name())
				g.reach(method.(*types.Func).Origin(), from)
			}
		}
	}
	for _, c := range g.code[from] {
		ast.Inspect(c.node, func(n ast.Node) bool {
			if g.stored[n] && n != c.node {
				return false
			}
			switch n := n.(type) {
			case *ast.FuncLit:
				return !takesContext(c.pkg.TypesInfo.TypeOf(n))
			case *ast.CallExpr:
				if callee := c.pkg.TypesInfo.Types[n.Fun]; !callee.IsType() && takesContext(callee.Type) {
					g.report(from, c.pkg, n, types.ExprString(n.Fun)+", which takes a context")
				}
			case *ast.Ident:
				g.use(from, c.pkg, n)
			}
			return true
		})
	}
}

func (g *callGraph) use(from types.Object, pkg *packages.Package, name *ast.Ident) {
	var used types.Object
	switch object := pkg.TypesInfo.Uses[name].(type) {
	case *types.Func:
		if slices.Contains(doesNoIO, object.FullName()) {
			return
		}
		used = object.Origin()
		if doesIO.MatchString(object.FullName()) {
			g.report(from, pkg, name, object.FullName())
		}
	case *types.Var:
		used = object.Origin()
	default:
		return
	}
	isOurs := used.Pkg() != nil && strings.HasPrefix(used.Pkg().Path(), module)
	if isOurs && signatureOf(used.Type()) != nil && !takesContext(used.Type()) {
		g.reach(used, from)
	}
}

func (g *callGraph) report(from types.Object, pkg *packages.Package, n ast.Node, what string) {
	var route []string
	for ; from != nil; from = g.caller[from] {
		route = append(route, from.Pkg().Name()+"."+from.Name())
	}
	slices.Reverse(route)
	v := violationAt(pkg, n, what)
	v.route = ", by way of " + strings.Join(route, " > ")
	g.found = append(g.found, v)
}

// lastName returns the x of x or of a.x, and otherwise nil.
func lastName(e ast.Expr) *ast.Ident {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		return selector.Sel
	}
	name, _ := e.(*ast.Ident)
	return name
}

// signatureOf returns nil for a type that is no function.
func signatureOf(t types.Type) *types.Signature {
	if t == nil {
		return nil
	}
	signature, _ := t.Underlying().(*types.Signature)
	return signature
}

func takesContext(t types.Type) bool {
	signature := signatureOf(t)
	return signature != nil && signature.Params().Len() > 0 && fmt.Sprint(signature.Params().At(0).Type()) == "context.Context"
}
