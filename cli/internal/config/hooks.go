package config

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

const hooksKey = "hooks"

func (f *file) readHooks(section pair) error {
	const known = "session_start, before_tool, after_tool, before_compaction or run_end"
	fields, ok := f.pairs(section.value)
	if !ok {
		return events.Invalidf("%s needs a mapping: put %s on indented lines below it", section.origin, known)
	}
	var hooks []events.Hook
	for _, field := range fields {
		on := guard.Occasion(field.name)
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
		if err := guard.SetHook(&hook, field.name, strings.Join(texts, ",")); err != nil {
			return hook, nil, events.Invalidf("%s: %v", field.origin, err)
		}
	}
	return hook, group, nil
}
