package config

import (
	"fmt"
	"slices"

	"github.com/spool-runtime/spool/events"
)

// admit returns the entries of a project's file that hold, and notes why the others do not.
func (c *Config) admit(project, user []entry) []entry {
	return slices.DeleteFunc(project, func(e entry) bool {
		power, ofStore := trustedEffect(e, user), c.StoreFlags.Lookup(e.name) != nil
		switch {
		case userOnly(e):
			c.Ignored = append(c.Ignored, e.origin+" is ignored, because only your own configuration can "+power+": move it to "+userFile())
		// --trust is for one session, and the commands that follow must find its store.
		case power == "" || c.Project.Trusted || c.Flagged.Permissions.Trusted && !ofStore:
			return false
		case ofStore:
			c.warn(untrusted(e.origin, power))
		default:
			c.Ignored = append(c.Ignored, untrusted(e.origin, power))
		}
		return true
	})
}

func untrusted(what, power string) string {
	return fmt.Sprintf("%s is ignored, because a project that is not trusted cannot %s: read its files, then run `spool trust`", what, power)
}

func userOnly(e entry) bool { return rows[e.name] != nil && rows[e.name].UserOnly }

// trustedEffect says what an entry does that a project may do only once it is trusted, if anything.
func trustedEffect(e entry, user []entry) string {
	switch row := rows[e.name]; {
	case len(e.values) == 0 && e.adds.IsZero():
		return ""
	case row != nil && row.Untrusted != nil && row.Untrusted(settingsOf(e), settingsOf(user...)):
		return ""
	case row != nil:
		return row.Grants()
	case e.name == "agent" || e.name == "namespace":
		return ""
	case e.name == "system-file" || e.name == "instructions":
		return "send your files to a model"
	default:
		return "choose the store"
	}
}

// withinProjectsRights takes from a definition what an untrusted project could not set itself, since that project has chosen it.
func (c *Config) withinProjectsRights(defined, chosen events.Settings) events.Settings {
	// Hooks stay: the user's own only add checks, and a project's were withheld when its definition was read.
	limited := slices.DeleteFunc(slices.Clone(events.AllSettings()), func(row *events.Setting) bool {
		return row.DefinitionKey == "" || row.Key == hooksKey
	})
	refused := map[string]bool{}
	for _, row := range limited {
		if row.IsSet(&defined) && (row.Untrusted == nil || !row.Untrusted(defined, chosen)) {
			refused[row.Grants()] = true
			c.warn(untrusted("the "+row.Key+" of agent "+c.agent, "choose an agent to "+row.Grants()))
		}
	}
	// Settings with one power go together, so that the user's budget holds whole.
	for _, row := range limited {
		if refused[row.Grants()] {
			row.Value(&defined).SetZero()
		}
	}
	return defined
}

// settingsOf returns what some entries come to by themselves.
func settingsOf(entries ...entry) events.Settings {
	c := New()
	_ = c.apply(entries, fromUser) // they were checked when their file was read
	return c.Settings
}

// TrustedEffects lists the entries of a project's file that hold only if it is trusted, each with what it does.
func TrustedEffects(dir string) (powers []string, err error) {
	project, err := readProjectFiles(dir)
	if err != nil {
		return nil, err
	}
	user, err := readFile(userFile(), fromUser, "")
	if err != nil {
		return nil, err
	}
	for _, e := range project.entries {
		power := trustedEffect(e, user.entries)
		for _, hook := range e.adds.Hooks {
			powers = append(powers, HookPower(e.origin, hook))
		}
		if power != "" && e.name != hooksKey && !userOnly(e) {
			powers = append(powers, e.origin+" will "+power)
		}
	}
	for _, p := range project.providers {
		powers = append(powers, p.origin+" will "+providerPower)
		if p.KeyCommand != "" {
			powers = append(powers, p.origin+" will run outside the sandbox: "+p.KeyCommand)
		}
	}
	return powers, nil
}

// HookPower says what a hook from some place will do.
func HookPower(origin string, hook events.Hook) string {
	where := "in the sandbox"
	if hook.Unconfined {
		where = "outside the sandbox"
	}
	return fmt.Sprintf("%s will run %s, at %s: %s", origin, where, hook.On, hook.Command)
}

// readProject returns the file of a session's project, and whether that project is trusted now. With no workspace the file is empty.
func (c *Config) readProject(workspace string) (project *file, trusted bool, err error) {
	trusted = c.Flagged.Permissions.Trusted
	if workspace == "" {
		return &file{}, trusted, nil
	}
	if project, err = readProjectFiles(workspace); err != nil {
		return nil, false, err
	}
	all, err := UserProjects().Read()
	return project, trusted || projectOf(all, workspace).Trusted, err
}

// addedRestrictions returns what the files add to a session that exists: their
// restrictions, the user's hooks and, if the session is trusted only from now on, all its project's lists.
func (c *Config) addedRestrictions(current events.Settings, project *file, trusted bool) (adds events.Settings) {
	entries := slices.Concat(c.own, project.entries)
	adds.Permissions.Trusted = trusted && !current.Permissions.Trusted
	adds.Permissions.SkipHooks = settingsOf(c.own...).Permissions.SkipHooks
	for i, e := range entries {
		restricts := rows[e.name] != nil && rows[e.name].Restricts || e.name == hooksKey && i < len(c.own)
		if restricts || adds.Permissions.Trusted && i >= len(c.own) && !userOnly(e) {
			adds = adds.With(e.adds)
		}
	}
	return adds
}
