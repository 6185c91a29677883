package prompt

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/internal/prompt/frontmatter"
)

// PluginHooks returns the hooks of every plugin. A project's count only if
// src.Settings trusts it, and are always confined. A file that counts and
// cannot be read is an error, since a guard that never ran would go unnoticed.
func PluginHooks(src Sources) ([]events.Hook, []events.Text, error) {
	l, err := newLoader(src)
	if err != nil {
		return nil, nil, err
	}
	var all events.Settings
	for _, plugin := range l.plugins() {
		hooks, err := l.hooksOf(plugin)
		if err != nil {
			return nil, nil, err
		}
		all = all.With(events.Settings{Hooks: hooks})
		if err := all.Validate(); err != nil {
			return nil, nil, events.Invalidf("plugin %s: %v", plugin.dir, err)
		}
	}
	return all.Hooks, l.warnings.list(), nil
}

func (l *loader) hooksOf(plugin shelf) (hooks []events.Hook, err error) {
	for _, name := range []string{"hooks.yaml", "hooks.yml"} {
		file := plugin.dir.join(name)
		if _, err := file.stat(); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if file.inProject && !l.settings.Permissions.Trusted {
			l.warnings.add(fmt.Errorf("%s is ignored, because a project that is not trusted cannot run a command: read its files, then run `spool trust`", file))
			continue
		}
		text, err := readText(file)
		if err != nil {
			return nil, events.Invalidf("%v", err)
		}
		fields, err := frontmatter.ParseYAML(text)
		if err != nil {
			return nil, inFile(file, err)
		}
		f := hookFile{document: document{file: file}, loader: l, plugin: plugin}
		if err := f.read(fields); err != nil {
			return nil, err
		}
		hooks = append(hooks, f.hooks...)
	}
	theirs := plugin.dir.join("hooks").join("hooks.json")
	if _, err := theirs.stat(); err == nil && len(hooks) == 0 {
		l.warnings.add(fmt.Errorf("%s is not read: copy it to %s, which can have the same form", theirs, plugin.dir.join("hooks.yaml")))
	}
	return hooks, nil
}

// hookFile reads the form that the configuration has under its hooks key.
type hookFile struct {
	document
	loader *loader
	plugin shelf
	hooks  []events.Hook
}

func (f *hookFile) read(fields []frontmatter.Field) error {
	for _, field := range fields {
		var err error
		switch on := guard.Occasion(field.Key); {
		case on != "":
			err = f.list(field, events.Hook{On: on, Unconfined: !f.file.inProject})
		case field.Key == "hooks" && (field.Kind == frontmatter.Mapping || field.Kind == frontmatter.Null):
			err = f.read(field.Fields)
		case field.Key != "description":
			err = f.file.errorAt(field.Line, fmt.Sprintf("%.80q is not an occasion for hooks: use session_start, before_tool, after_tool, before_compaction or run_end", field.Key))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *hookFile) list(field frontmatter.Field, defaults events.Hook) error {
	for _, item := range items(field) {
		if err := f.item(item, defaults); err != nil {
			return err
		}
	}
	return nil
}

// item also reads Claude Code's form, in which a matcher has a group of hooks below it.
func (f *hookFile) item(item frontmatter.Field, hook events.Hook) error {
	fields := item.Fields
	if item.Kind != frontmatter.Mapping {
		fields = []frontmatter.Field{{Key: "command", Line: item.Line, Value: item.Value}}
	}
	var group *frontmatter.Field
	for _, field := range fields {
		if field.Key == "hooks" {
			group = &field
		} else if err := f.set(&hook, field); err != nil {
			return err
		}
	}
	switch err := hook.Validate(); {
	case group != nil && hook.Command != "":
		return f.file.errorAt(item.Line, "this has both a command and hooks: remove one")
	case group != nil:
		return f.list(*group, hook)
	case err != nil:
		return f.file.errorAt(item.Line, err.Error())
	}
	hook.Command = f.exports(hook.Command) + hook.Command
	f.hooks = append(f.hooks, hook)
	return nil
}

// exports tells a command that asks for it where its plugin is, since it runs in the workspace.
func (f *hookFile) exports(command string) (prefix string) {
	for _, name := range []string{"SPOOL_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"} {
		if strings.Contains(command, name) {
			prefix += "export " + name + "='" + strings.ReplaceAll(f.plugin.dir.path(), "'", `'\''`) + "'; "
		}
	}
	return prefix
}

func (f *hookFile) set(hook *events.Hook, field frontmatter.Field) error {
	values := []frontmatter.Field{field}
	if field.Key == "tools" {
		values = items(field)
	}
	var texts []string
	for _, value := range values {
		text, err := f.text(value)
		if err != nil {
			return err
		}
		texts = append(texts, text)
	}
	if err := guard.SetHook(hook, field.Key, strings.Join(texts, ",")); err != nil {
		return f.file.errorAt(field.Line, err.Error())
	}
	// An agent can edit the scripts that a project's hook calls.
	if f.file.inProject && hook.Unconfined {
		hook.Unconfined = false
		f.loader.warnings.add(f.ignored(field.Line, "`sandbox: false` is more than a project's plugin may set", "move the plugin to your own directory"))
	}
	return nil
}
