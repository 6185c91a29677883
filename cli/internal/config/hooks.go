package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/spool-runtime/spool/events"
)

const hooksKey = "hooks"

// occasions has our names and Claude Code's, as [squeeze] spells them.
var occasions = map[string]events.Occasion{
	"sessionstart": events.OnSessionStart,
	"beforetool":   events.OnBeforeTool, "pretooluse": events.OnBeforeTool,
	"aftertool": events.OnAfterTool, "posttooluse": events.OnAfterTool,
	"beforecompaction": events.OnBeforeCompaction, "precompact": events.OnBeforeCompaction,
	"runend": events.OnRunEnd, "stop": events.OnRunEnd,
}

// hookTools has the tools that a hook can name, each with Claude Code's names for it.
var hookTools = map[string][]string{
	"read_file": {"read"}, "write_file": {"write"}, "edit_file": {"edit", "multiedit"}, "list_files": {"glob", "ls"}, "search_files": {"grep"},
	"shell": {"bash"}, "shell_output": {"bashoutput"}, "shell_kill": {"killshell", "killbash"},
	"web_fetch": nil, "web_search": nil, "skill": nil, "remember": nil, "recall": nil,
	"agent": {"task"}, "workflow": nil, "publish_output": nil, "catalog_search": nil,
}

func squeeze(name string) string { return strings.ReplaceAll(flagName(name), "-", "") }

func (f *file) readHooks(section pair) error {
	const known = "session_start, before_tool, after_tool, before_compaction or run_end"
	fields, ok := f.pairs(section.value)
	if !ok {
		return events.Invalidf("%s needs a mapping: put %s on indented lines below it", section.origin, known)
	}
	var hooks []events.Hook
	for _, field := range fields {
		on := occasions[squeeze(field.name)]
		if on == "" {
			return events.Invalidf("%s is not an occasion for hooks: use %s", field.origin, known)
		}
		// A project's hook is confined, since an agent can edit the scripts that it calls.
		found, err := f.readHookList(field, events.Hook{On: on, Unconfined: f.from == fromUser})
		if err != nil {
			return err
		}
		hooks = append(hooks, found...)
	}
	return f.add(hooksKey, section, events.Settings{Hooks: hooks})
}

func (f *file) readHookList(p pair, defaults events.Hook) (hooks []events.Hook, err error) {
	for _, item := range f.items(p) {
		hook, group, err := f.readHook(item, defaults)
		found := []events.Hook{hook}
		switch {
		case err != nil:
		case group != nil && hook.Command != "":
			err = events.Invalidf("%s has both a command and hooks: remove one", item.origin)
		case group != nil:
			found, err = f.readHookList(*group, hook)
		case hook.Validate() != nil:
			err = events.Invalidf("%s: %v", item.origin, hook.Validate())
		}
		if err != nil {
			return nil, err
		}
		hooks = append(hooks, found...)
	}
	return hooks, nil
}

// readHook also reads Claude Code's form, in which a matcher has a group of hooks below it.
func (f *file) readHook(item pair, hook events.Hook) (_ events.Hook, group *pair, err error) {
	if item.value.Type() != ast.MappingType {
		hook.Command, err = plain(item, item.value)
		return hook, nil, err
	}
	fields, err := f.fields(item, "command", "tools", "timeout", "sandbox", "matcher", "type", hooksKey)
	if err != nil {
		return hook, nil, fmt.Errorf("%w; a command that holds a colon needs quotes", err)
	}
	for _, field := range fields {
		if field.name == hooksKey {
			group = &field
			continue
		}
		values := []pair{field}
		if field.name == "tools" {
			values = f.items(field)
		}
		var texts []string
		for _, value := range values {
			text, err := plain(value, value.value)
			if err != nil {
				return hook, nil, err
			}
			texts = append(texts, text)
		}
		if err := setHook(&hook, field.name, strings.Join(texts, ",")); err != nil {
			return hook, nil, events.Invalidf("%s: %v", field.origin, err)
		}
	}
	return hook, group, nil
}

func setHook(hook *events.Hook, key, text string) (err error) {
	switch {
	case key == "tools" && text == "":
		err = errors.New("it is empty: name some tools, or remove the key to mean all")
	case text == "":
	case key == "command":
		hook.Command = text
	case key == "tools" || key == "matcher":
		hook.Tools, err = toolNames(text)
	case key == "timeout":
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		err = Duration(&hook.Timeout).Set(text)
	case key == "sandbox":
		var confined bool
		confined, err = truth(text)
		hook.Unconfined = !confined
	case !strings.EqualFold(text, "command"):
		err = fmt.Errorf("a hook of type %.80q is not supported: use command", text)
	}
	return err
}

// mcpName is a server or one of its tools. A wildcard after a server says no more than its name does.
var mcpName = regexp.MustCompile(`^(mcp__[A-Za-z0-9][\w-]*?)(__\.?\*)?$`)

// toolNames refuses a name that no tool has: a guard that never ran would go unnoticed.
func toolNames(text string) (events.Names, error) {
	known := slices.Sorted(maps.Keys(hookTools))
	var names []string
	for name := range strings.SplitSeq(strings.ReplaceAll(strings.TrimSuffix(text, ","), "|", ","), ",") {
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(known, func(tool string) bool {
			return squeeze(tool) == squeeze(name) || slices.Contains(hookTools[tool], squeeze(name))
		})
		switch server := mcpName.FindStringSubmatch(name); {
		case name == "*" || name == ".*":
			return "", nil
		case server != nil:
			name = server[1]
		case i < 0:
			return "", fmt.Errorf("%.80q is not a tool: use %s, mcp__SERVER or mcp__SERVER__TOOL", name, strings.Join(known, ", "))
		default:
			name = known[i]
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return events.Names(strings.Join(names, ",")), nil
}
