package prompt

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard/guardfile"
)

// PluginHooks returns the part of [Guards] that the plugins in .spool/plugins and in the roots give.
func PluginHooks(src Sources) ([]events.Hook, []events.Text, error) {
	l, err := newLoader(src)
	if err != nil {
		return nil, nil, err
	}
	hooks, err := l.pluginHooks()
	return hooks, l.warnings.list(), err
}

func (l *loader) pluginHooks() ([]events.Hook, error) {
	var all events.Settings
	for _, plugin := range l.plugins() {
		hooks, err := l.hooksOfPlugin(plugin.dir, plugin.dir.inProject)
		if err != nil {
			return nil, err
		}
		all = all.With(events.Settings{Hooks: hooks})
		if err := all.Validate(); err != nil {
			return nil, events.Invalidf("plugin %s: %v", plugin.dir, err)
		}
	}
	return all.Hooks, nil
}

// hooksOfPlugin reads Spool's files and Claude Code's. A manifest can hold hooks, or name further files that do.
func (l *loader) hooksOfPlugin(dir location, needsTrust bool) (all []events.Hook, err error) {
	const manifest = ".claude-plugin/plugin.json"
	names := []string{"hooks.yaml", "hooks.yml", "hooks/hooks.json", manifest}
	for i := 0; i < len(names); i++ {
		file := dir.join(names[i])
		f, err := l.readGuards(file)
		f.Plugin, f.needsTrust = dir.fromWorkspace(), needsTrust
		if err != nil && needsTrust && !l.settings.Permissions.Trusted {
			all = append(all, untrustedHooks(file, guardfile.Hooks{}, err, &l.warnings)...)
			continue
		} else if err != nil {
			return nil, err
		}
		sections := []guardfile.Node{f.root}
		if names[i] == manifest {
			sections = nil
			for _, item := range f.root.Last("hooks").Items() {
				if item.Kind != guardfile.Scalar {
					sections = append(sections, item)
				} else if name := filepath.Clean(item.Text); filepath.IsLocal(name) && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		hooks, err := l.admitHooks(f, sections, &l.warnings)
		if err != nil {
			return nil, err
		}
		confine(file, hooks, &l.warnings)
		all = append(all, hooks...)
	}
	return all, nil
}

// installedPluginHooks returns the hooks of the plugins that the project's settings enable, and that the user has installed in Claude Code.
func (l *loader) installedPluginHooks(settings []guardFile) (all []events.Hook, err error) {
	enabled := map[string]bool{}
	for _, f := range settings {
		for _, plugin := range f.root.Last("enabledPlugins").Children {
			enabled[plugin.Key] = plugin.Text != "false"
		}
	}
	// A copy is on a runner, whose plugins are not the user's.
	if len(enabled) == 0 || guardfile.ClaudeDir() == "" || l.settings.Workspace == events.WorkspacePortable {
		return nil, nil
	}
	installed, err := l.readGuards(location{base: guardfile.ClaudeDir(), rel: "plugins/installed_plugins.json"})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(enabled)) {
		dir := l.installPath(installed.root.Last("plugins", name).Items())
		if dir == "" || !enabled[name] {
			continue
		}
		hooks, err := l.hooksOfPlugin(location{base: dir}, true)
		if err != nil {
			return nil, err
		}
		all = append(all, hooks...)
	}
	return all, nil
}

// installPath prefers the installation of a plugin that was made for this project.
func (l *loader) installPath(installations []guardfile.Node) (dir string) {
	for _, each := range installations {
		project := each.Last("projectPath").Text
		if slices.ContainsFunc(l.project, func(own location) bool { return own.base == project }) {
			return each.Last("installPath").Text
		}
		if project == "" || dir == "" {
			dir = each.Last("installPath").Text
		}
	}
	return dir
}
