package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// admit returns the entries of a project's file that hold, and notes why the others do not.
func (c *Config) admit(project, user []entry) []entry {
	return slices.DeleteFunc(project, func(e entry) bool {
		power, ofStore := power(e, user), c.StoreFlags.Lookup(e.name) != nil
		switch {
		case e.name == "unprotect":
			c.Ignored = append(c.Ignored, e.origin+" is ignored, because only your own configuration can lift a protection: move it to "+userFile())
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

// power says what an entry does that a project may do only once it is trusted, if anything.
func power(e entry, user []entry) string {
	switch section, _, _ := strings.Cut(e.name, "."); {
	case len(e.values) == 0 && e.adds.IsZero():
		return ""
	case e.name == "mode" && raises(settingsOf(e).Mode, settingsOf(user...).Mode):
		return "raise the mode"
	case e.name == "allow":
		return "allow calls"
	case e.name == skipHooksFlag:
		return "go on without a hook"
	case e.name == "working-memory" || e.name == hooksKey:
		return "run a command"
	case e.name == "model" || e.name == fallbackFlag:
		return "choose the model"
	case strings.HasPrefix(section, "sandbox") || e.name == "no-sandbox" || e.name == "net" || e.name == "publish":
		return "change the sandbox"
	case section == "web":
		return "change the web settings"
	case e.name == "system-file" || e.name == "instructions":
		return "send your files to a model"
	case (e.name == "checkpoints" || e.name == "max-kept-size") && lowersCoverage(settingsOf(e), settingsOf(user...)):
		return "lessen what can be rewound"
	case (e.name == "max-usd" || e.name == "token-budget") && raisesBudget(settingsOf(e), settingsOf(user...)):
		return "raise your budget"
	case e.name != "namespace" && New().StoreFlags.Lookup(e.name) != nil:
		return "choose the store"
	default:
		return ""
	}
}

// settingsOf returns what some entries come to by themselves.
func settingsOf(entries ...entry) events.Settings {
	c := New()
	_ = c.apply(entries, fromUser) // they were checked when their file was read
	return c.Settings
}

// raises reports whether a mode permits more than the chosen one, which may be the default.
func raises(mode, chosen events.Mode) bool {
	return mode.Exceeds(cmp.Or(chosen, events.DefaultSettings().Mode))
}

// raisesBudget reports whether settings lift or exceed a budget that the user has set.
func raisesBudget(s, chosen events.Settings) bool {
	above := func(limit, own float64) bool { return own > 0 && (limit == events.None || limit > own) }
	return above(s.MaxUSD, chosen.MaxUSD) || above(float64(s.TokenBudget), float64(chosen.TokenBudget))
}

// Powers lists the entries of a project's file that hold only if it is trusted, each with what it does.
func Powers(dir string) (powers []string, err error) {
	project, err := readProjectFiles(dir)
	if err != nil {
		return nil, err
	}
	user, err := readFile(userFile(), fromUser, "")
	if err != nil {
		return nil, err
	}
	for _, e := range project.entries {
		power := power(e, user.entries)
		for _, hook := range e.adds.Hooks {
			powers = append(powers, HookPower(e.origin, hook))
		}
		if power != "" && e.name != hooksKey {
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

// standing returns what the files add to a session that exists: their
// restrictions, the user's hooks and, if the session is trusted only from now on, all its project's lists.
func (c *Config) standing(current events.Settings, project *file, trusted bool) (adds events.Settings) {
	entries := slices.Concat(c.own, project.entries)
	adds.Permissions.Trusted = trusted && !current.Permissions.Trusted
	adds.Permissions.SkipHooks = settingsOf(c.own...).Permissions.SkipHooks
	for i, e := range entries {
		restricts := e.name == "deny" || e.name == "ask" || e.name == "secrets" || e.name == hooksKey && i < len(c.own)
		if restricts || adds.Permissions.Trusted && i >= len(c.own) && e.name != "unprotect" {
			adds = adds.With(e.adds)
		}
	}
	return adds
}
