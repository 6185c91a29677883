package config

import (
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

// readCompaction reads `compaction:` in the form that an agent definition gives it.
func (f *file) readCompaction(section pair) error {
	fields, _ := f.pairs(section.value) // the caller has seen a mapping
	var strategy, verify *entry
	for _, field := range fields {
		if field.name == "keep-recent" || field.name == "context-window" {
			if err := f.setting(field); err != nil {
				return err
			}
			continue
		}
		if err := f.once(section.name+" "+field.name, field); err != nil {
			return err
		}
		text, err := plain(field, field.value)
		e := &entry{name: section.name, origin: field.origin, values: []string{strings.ToLower(text)}}
		switch {
		case field.name != "strategy" && field.name != "verify":
			return events.Invalidf("%s is not a known key of compaction: use strategy, keep_recent, verify or context_window", field.origin)
		case err != nil:
			return err
		case text == "":
		case field.name == "strategy":
			if err := New().apply([]entry{*e}, fromUser); err != nil {
				return err
			}
			strategy = e
		default:
			verify = e
		}
	}
	if verify != nil {
		switch on, err := guard.ParseBool(verify.values[0]); {
		case err != nil:
			return events.Invalidf("%s: %v", verify.origin, err)
		case on:
			verify.values[0] = string(events.StrategyVerified)
		default:
			if strategy != nil && strategy.values[0] == string(events.StrategyVerified) {
				return events.Invalidf("%s contradicts the strategy: remove one", verify.origin)
			}
			verify.values[0] = string(events.StrategyStructured)
		}
		strategy = verify
	}
	if strategy != nil {
		f.entries = append(f.entries, *strategy)
	}
	return nil
}
