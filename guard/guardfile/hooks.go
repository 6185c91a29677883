package guardfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text/tree"
	"github.com/spool-runtime/spool/guard"
)

// Hooks is what a file has under its key for hooks.
type Hooks struct {
	List []events.Hook
	// Unsupported are hooks that can refuse something, and that Spool cannot run.
	Unsupported []Unsupported
	// Skipped describes the hooks that Spool does not run, and that could refuse nothing here.
	Skipped []string
}

// Unsupported is a guard that cannot be honoured. Hook says what it is for, and is empty if Spool lacks its event.
type Unsupported struct {
	Hook events.Hook
	Err  error
}

// harmlessEvents are the events of Claude Code that cannot refuse anything, or that are about what never happens in Spool.
var harmlessEvents = []string{
	"Notification", "SessionEnd", "Setup", "SubagentStart", "StopFailure", "PostCompact", "PermissionDenied", "MessageDisplay",
	"InstructionsLoaded", "ConfigChange", "CwdChanged", "FileChanged", "DirectoryAdded", "WorktreeCreate", "WorktreeRemove",
	"TeammateIdle", "TaskCreated", "TaskCompleted", "Elicitation", "ElicitationResult", "PreModelSwitch", "PostModelSwitch",
}

const occasionNames = "session_start, before_prompt, before_tool, after_tool, before_compaction or run_end"

// ReadHooks reads a mapping of occasions to hooks, which may stand under a further key "hooks".
func (s Source) ReadHooks(section tree.Node) (Hooks, error) {
	r := hookReader{Source: s}
	err := r.section(section)
	return r.found, err
}

type hookReader struct {
	Source
	found Hooks
}

func (r *hookReader) section(section tree.Node) error {
	if section.Kind != tree.Mapping && len(section.Items()) > 0 {
		return r.errorAt(section.Line, "%.80q needs a mapping: put %s on indented lines below it", section.Key, occasionNames)
	}
	for _, field := range section.Children {
		var err error
		switch on := guard.Occasion(field.Key); {
		case on != "":
			hook := events.Hook{On: on, Event: guard.HookEvent(field.Key), Unconfined: r.Own, Dir: r.Up(), Plugin: r.Plugin}
			err = r.list(field, draft{Hook: hook})
		case field.Is("hooks"):
			err = r.section(field)
		case field.Is("description"), r.Claude && (field.Kind != tree.List || len(field.Children) == 0):
		case !r.Claude:
			err = r.errorAt(field.Line, "%.80q is not an occasion for hooks: use %s", field.Key, occasionNames)
		case slices.ContainsFunc(harmlessEvents, field.Is):
			r.found.Skipped = append(r.found.Skipped, field.Key)
		default:
			r.found.Unsupported = append(r.found.Unsupported, Unsupported{Err: r.errorAt(field.Line, "Spool does not have the hook event %.80q", field.Key)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// draft is a hook as far as it has been read.
type draft struct {
	events.Hook
	// args is set for a program that is started without a shell.
	args  []string
	async bool
	// lacks is why Spool cannot run it.
	lacks error
}

func (r *hookReader) list(list tree.Node, defaults draft) error {
	for _, item := range list.Items() {
		if err := r.item(item, defaults); err != nil {
			return err
		}
	}
	return nil
}

// item also reads Claude Code's form, in which a matcher has a group of hooks below it.
func (r *hookReader) item(item tree.Node, d draft) error {
	fields, groups := item.Children, item.All("hooks")
	if item.Kind != tree.Mapping {
		fields = []tree.Node{{Key: "command", Line: item.Line, Kind: item.Kind, Text: item.Text}}
	}
	if len(groups) > 0 || r.Claude {
		d.Event = cmp.Or(d.Event, d.On.Event())
	}
	for i, field := range fields {
		if first := slices.IndexFunc(fields, func(n tree.Node) bool { return n.Is(field.Key) }); first < i && !r.Claude {
			return r.errorAt(field.Line, "%.80q is also set on line %d: remove one", field.Key, fields[first].Line)
		}
		if err := r.set(&d, field); err != nil {
			return err
		}
	}
	if len(groups) == 0 {
		return r.add(item, d)
	}
	if d.Command != "" {
		return r.errorAt(item.Line, "this has both a command and hooks: remove one")
	}
	for _, group := range groups {
		if err := r.list(group, d); err != nil {
			return err
		}
	}
	return nil
}

func (r *hookReader) set(d *draft, field tree.Node) error {
	known := []string{"command", "tools", "matcher", "timeout", "sandbox", "type", "args", "if", "async", "asyncRewake", "shell", "onFailure"}
	i := slices.IndexFunc(known, field.Is)
	switch {
	case field.Is("hooks"), i < 0 && (r.Claude || field.Is("statusMessage") || field.Is("description")):
		return nil
	case i < 0:
		return r.errorAt(field.Line, "key %.80q is not known: use command, tools, timeout or sandbox; a command that holds a colon needs quotes", field.Key)
	}
	texts, err := r.texts(field)
	if err == nil && !field.Is("tools") && !field.Is("args") {
		_, err = r.text(field)
	}
	if err != nil {
		return err
	}
	if err := r.setKey(d, known[i], texts); err != nil {
		fault := r.errorAt(field.Line, "%.80q: %v", field.Key, err)
		if !r.Claude {
			return fault
		}
		d.lacks = cmp.Or(d.lacks, fault)
	}
	return nil
}

func (r *hookReader) setKey(d *draft, key string, texts []string) error {
	switch text := strings.Join(texts, ","); key {
	case "args":
		d.args = append([]string{}, texts...)
	case "async", "asyncRewake":
		d.async = d.async || text == "true"
	case "onFailure":
		d.FailClosed = text == "block"
	case "shell":
		if text != "bash" && text != "" {
			return fmt.Errorf("a hook for the shell %.80q is not supported: use bash", text)
		}
	case "if":
		rules, err := guard.ClaudeRestriction(events.Rule(text))
		if len(rules) == 1 && err == nil {
			d.If = rules[0]
		} else if len(rules) == 0 { // it is about a tool that Spool does not have
			d.Tools = events.NoNames
		}
		return err
	default:
		return guard.SetHook(&d.Hook, key, text)
	}
	return nil
}

func (r *hookReader) add(item tree.Node, d draft) error {
	forCalls := d.On == events.OnBeforeTool || d.On == events.OnAfterTool
	if r.Claude {
		d.Timeout = min(d.Timeout, events.MaxHookTimeout) // many files give milliseconds where seconds are meant
	}
	switch {
	case forCalls && (d.Tools == events.NoNames || guard.MatchesNoTool(d.Matcher)), !forCalls && (d.If != "" || d.Tools == events.NoNames):
		return nil
	case d.async:
		r.found.Skipped = append(r.found.Skipped, fmt.Sprintf("the async hook on line %d", item.Line))
		return nil
	case d.lacks != nil && d.On.CanRefuse():
		r.found.Unsupported = append(r.found.Unsupported, Unsupported{d.Hook, d.lacks})
		return nil
	case d.lacks != nil:
		r.found.Skipped = append(r.found.Skipped, fmt.Sprintf("the hook on line %d", item.Line))
		return nil
	}
	if err := d.Validate(); err != nil {
		return r.errorAt(item.Line, "%.80q: %v", item.Key, err)
	}
	if d.args != nil {
		d.Command = shellWords(append([]string{d.Command}, d.args...))
	}
	d.MayAllow = d.On == events.OnBeforeTool && d.Event != ""
	r.found.List = append(r.found.List, d.Hook)
	return nil
}

// directoryVariable is what Claude Code replaces in a program's arguments.
var directoryVariable = regexp.MustCompile(`\$\{CLAUDE_(PROJECT_DIR|PLUGIN_ROOT)\}`)

// shellWords returns the shell command that runs a program with exactly these arguments.
func shellWords(words []string) string {
	quote := func(text string) string {
		quoted, _ := syntax.Quote(strings.ReplaceAll(text, "\x00", ""), syntax.LangBash) // it fails only for NUL
		return quoted
	}
	var command strings.Builder
	for _, word := range words {
		variables := directoryVariable.FindAllString(word, -1)
		command.WriteString(" ")
		for i, text := range directoryVariable.Split(word, -1) {
			command.WriteString(quote(text))
			if i < len(variables) {
				command.WriteString(`"` + variables[i] + `"`)
			}
		}
	}
	return strings.TrimSpace(command.String())
}
