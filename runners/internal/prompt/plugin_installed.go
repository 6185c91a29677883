package prompt

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text/tree"
	"github.com/spool-runtime/spool/guard/guardfile"
)

// enabledPlugins returns what settings files for Claude Code say of each plugin that they name. A later file overrides an earlier one.
func enabledPlugins(settings ...guardFile) map[string]bool {
	enabled := map[string]bool{}
	for _, f := range settings {
		for _, plugin := range f.root.Last("enabledPlugins").Children {
			enabled[plugin.Key] = plugin.Text != "false"
		}
	}
	return enabled
}

// installedPluginHooks returns the hooks of the plugins that the project's settings enable.
func (l *loader) installedPluginHooks(settings []guardFile) (all []events.Hook, err error) {
	enabled := enabledPlugins(settings...)
	for _, name := range slices.Sorted(maps.Keys(enabled)) {
		if !enabled[name] {
			continue
		}
		// A copy is on a runner, whose plugins are not the user's.
		if l.settings.Workspace == events.WorkspacePortable && !l.original {
			l.warnings.add(fmt.Errorf("the plugin %.80q is not looked for on a runner: its hooks run only if they came with the session", name))
			continue
		}
		dir, err := l.findInstalled(name)
		if err != nil {
			return nil, err
		}
		if dir == "" {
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

// userPluginGuards returns the hooks that can refuse something, of the plugins that the user's own settings enable.
func (l *loader) userPluginGuards(own guardFile) (all []events.Hook, err error) {
	if l.settings.Permissions.SkipHooks || own.root.Last("disableAllHooks").Text == "true" {
		return nil, nil
	}
	// A project that is not trusted cannot turn off a guard of the user's.
	var project []guardFile
	if l.settings.Permissions.Trusted {
		if project, err = l.claudeSettings(); err != nil {
			return nil, err
		}
	}
	inProject := enabledPlugins(project...)
	enabled := enabledPlugins(append([]guardFile{own}, project...)...)
	for _, name := range slices.Sorted(maps.Keys(enabledPlugins(own))) {
		if !enabled[name] {
			continue
		}
		dir, err := l.findInstalled(name)
		if err != nil {
			return nil, err
		}
		if dir == "" {
			continue
		}
		// Only its guards are taken, so its other hooks need no warning.
		quiet := loader{settings: l.settings}
		hooks, err := quiet.hooksOfPlugin(location{base: dir}, false)
		if err != nil {
			return nil, err
		}
		for _, hook := range hooks {
			// The user's own settings only restrict. A hook that the project enables too stays equal to the project's, and so runs once.
			hook.MayAllow = hook.MayAllow && inProject[name]
			if hook.On.CanRefuse() {
				all = append(all, hook)
			}
		}
	}
	return all, nil
}

// findInstalled returns where Claude Code has installed a plugin. For one that it has not, and so does not run either, it warns and returns "".
func (l *loader) findInstalled(name string) (dir string, err error) {
	if home := guardfile.ClaudeDir(); home != "" {
		installed, err := l.readGuards(location{base: home, rel: "plugins/installed_plugins.json"})
		if err != nil {
			return "", err
		}
		dir = l.installPath(installed.root.Last("plugins", name).Items())
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		l.warnings.add(fmt.Errorf("the plugin %.80q is enabled but not installed, so none of its hooks run: install it in Claude Code", name))
		return "", nil
	}
	return dir, nil
}

// installPath prefers the installation of a plugin that was made for this project.
func (l *loader) installPath(installations []tree.Node) (dir string) {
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
