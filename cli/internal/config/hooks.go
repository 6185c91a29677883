package config

import (
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard/guardfile"
)

const hooksKey = "hooks"

// source says what the file's paths and hooks mean. A project's hook is confined, since an agent can edit the scripts that it calls.
func (f *file) source() guardfile.Source {
	return guardfile.Source{File: f.name, Below: f.below, Own: f.from == fromUser}
}

func (f *file) readHooks(section pair) error {
	hooks, err := f.source().ReadHooks(section.value)
	if err != nil {
		return err
	}
	return f.add(hooksKey, section, events.Settings{Hooks: hooks.List})
}
