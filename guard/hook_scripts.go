package guard

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/spool-runtime/spool/events"
)

var (
	interpreter = regexp.MustCompile(`^(\.|source|exec|env|(ba|da|z)?sh|python[\d.]*|node|deno|bun|tsx|npx|uv|ruby|perl|php)$`)
	scriptName  = regexp.MustCompile(`\.([cm]?[jt]s|py|rb|pl|php|(ba|z)?sh)$`)
)

// scriptRules returns a deny rule for each script in the workspace that checks calls or prompts. An agent could otherwise rewrite its own guard.
func scriptRules(hooks []events.Hook) (rules []events.Rule) {
	for _, hook := range hooks {
		if hook.On != events.OnBeforeTool && hook.On != events.OnBeforePrompt {
			continue
		}
		for _, script := range scriptsOf(hook.Command) {
			rel := path.Join(hook.Dir, script)
			// A package manager has to replace what is in node_modules, and the others are protected already.
			isExempt := slices.ContainsFunc(strings.Split(rel, "/"), func(part string) bool {
				return part == "node_modules" || part == ".claude" || part == ".spool"
			})
			inWorkspace, rule := !path.IsAbs(script) && filepath.IsLocal(rel), events.Rule("Edit("+literalPath(rel)+")")
			if inWorkspace && !isExempt && CheckRule(rule) == nil {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// scriptsOf returns the scripts that a command runs, itself or through an interpreter.
func scriptsOf(command string) (scripts []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(file) {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall || len(call.Args) == 0 {
			continue
		}
		words := call.Args[:1]
		if interpreter.MatchString(path.Base(pathOf(words[0].Parts))) {
			words = call.Args
		}
		if len(words) > 2 && pathOf(words[1].Parts) == "-c" {
			scripts = append(scripts, scriptsOf(pathOf(words[2].Parts))...)
			continue
		}
		if i := slices.IndexFunc(words, func(word *syntax.Word) bool { return scriptName.MatchString(pathOf(word.Parts)) }); i >= 0 {
			scripts = append(scripts, pathOf(words[i].Parts))
		}
	}
	return scripts
}

// pathOf returns a word as a path from the hook's directory. Where that is not known, it returns one that is absolute.
func pathOf(parts []syntax.WordPart) string {
	var text string
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += part.Value
		case *syntax.SglQuoted:
			text += part.Value
		case *syntax.DblQuoted:
			text += pathOf(part.Parts)
		case *syntax.ParamExp:
			if part.Param == nil || part.Param.Value != "CLAUDE_PROJECT_DIR" && part.Param.Value != "SPOOL_WORKSPACE" {
				return "/"
			}
			text += "."
		default:
			return "/"
		}
	}
	if strings.HasPrefix(text, "~") {
		return "/"
	}
	return text
}
