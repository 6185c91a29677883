package prompt

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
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

// occasions has our names and Claude Code's, as [squeeze] spells them.
var occasions = map[string]events.Occasion{
	"sessionstart": events.OnSessionStart,
	"beforetool":   events.OnBeforeTool, "pretooluse": events.OnBeforeTool,
	"aftertool": events.OnAfterTool, "posttooluse": events.OnAfterTool,
	"beforecompaction": events.OnBeforeCompaction, "precompact": events.OnBeforeCompaction,
	"runend": events.OnRunEnd, "stop": events.OnRunEnd,
}

var separators = strings.NewReplacer("_", "", "-", "")

func squeeze(name string) string { return strings.ToLower(separators.Replace(name)) }

func (f *hookFile) read(fields []frontmatter.Field) error {
	for _, field := range fields {
		var err error
		switch on := occasions[squeeze(field.Key)]; {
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
	if err := setHook(hook, field.Key, strings.Join(texts, ",")); err != nil {
		return f.file.errorAt(field.Line, err.Error())
	}
	// An agent can edit the scripts that a project's hook calls.
	if f.file.inProject && hook.Unconfined {
		hook.Unconfined = false
		f.loader.warnings.add(f.ignored(field.Line, "`sandbox: false` is more than a project's plugin may set", "move the plugin to your own directory"))
	}
	return nil
}

func setHook(hook *events.Hook, key, text string) (err error) {
	switch {
	case !slices.Contains([]string{"command", "tools", "matcher", "timeout", "sandbox", "type"}, key):
		return fmt.Errorf("key %.80q is not known: use command, tools, timeout or sandbox; a command that holds a colon needs quotes", key)
	case key == "tools" && text == "":
		return errors.New("tools is empty: name some, or remove the key to mean all")
	case text == "":
	case key == "command":
		hook.Command = text
	case key == "tools" || key == "matcher":
		hook.Tools, err = hookTools(text)
	case key == "timeout":
		hook.Timeout, err = duration(text)
	case key == "sandbox":
		confined, ok := truth(text)
		if hook.Unconfined = !confined; !ok {
			return fmt.Errorf("sandbox cannot be %.80q: write true or false", text)
		}
	case !strings.EqualFold(text, "command"):
		return fmt.Errorf("a hook of type %.80q is not supported: use command", text)
	}
	return err
}

func duration(text string) (time.Duration, error) {
	spelled := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if _, err := strconv.ParseFloat(spelled, 64); err == nil {
		spelled += "s"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%.80q is not a duration: write it like 90s or 5m", text)
	}
	return d, nil
}

var builtinTools = []string{
	"agent", "edit_file", "list_files", "publish_output", "read_file", "recall", "remember", "search_files",
	"shell", "shell_kill", "shell_output", "skill", "web_fetch", "web_search", "workflow", "write_file",
}

var mcpName = regexp.MustCompile(`^mcp__[A-Za-z0-9][\w-]*$`)

// hookTools refuses a name that no tool has.
func hookTools(text string) (events.Names, error) {
	spellings := map[string]string{}
	for _, name := range builtinTools {
		spellings[squeeze(name)] = name
	}
	for theirs, ours := range claudeCodeTools {
		spellings[squeeze(theirs)] = ours
	}
	var names []string
	for name := range strings.SplitSeq(strings.ReplaceAll(strings.TrimSuffix(text, ","), "|", ","), ",") {
		switch name = strings.TrimSpace(name); {
		case name == "*" || name == ".*":
			return "", nil
		case mcpName.MatchString(toolName(name)):
			names = append(names, toolName(name))
		case spellings[squeeze(name)] != "":
			names = append(names, spellings[squeeze(name)])
		default:
			return "", fmt.Errorf("%.80q is not a tool: use %s, mcp__SERVER or mcp__SERVER__TOOL", name, strings.Join(builtinTools, ", "))
		}
	}
	return events.Names(strings.Join(distinct(names), ",")), nil
}
