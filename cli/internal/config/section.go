package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// sections has the keys of each mapping, spelled as flags.
var sections = map[string][]string{
	"permissions": {"allow", "ask", "deny", "on-ask"},
	"sandbox":     {"env", "readable", "writable", "hidden", "net", "publish", "memory", "processes"},
	"web":         {"preapproved", "allow-private", "digest-model", "search"},
}

// fields returns the pairs of a mapping that may have each of some keys once.
func (f *file) fields(section pair, keys ...string) ([]pair, error) {
	names := strings.ReplaceAll(strings.Join(keys, ", "), "-", "_")
	fields, ok := f.pairs(section.value)
	if !ok {
		return nil, events.Invalidf("%s needs a mapping: put any of %s on indented lines below it", section.origin, names)
	}
	for i, field := range fields {
		if !slices.Contains(keys, field.name) {
			return nil, events.Invalidf("%s is not a known key of %s: use one of %s", field.origin, section.key, names)
		}
		if first := slices.IndexFunc(fields, func(p pair) bool { return p.name == field.name }); first < i {
			return nil, repeated(field, fields[first].line)
		}
	}
	return fields, nil
}

func (f *file) readSection(section pair) error {
	fields, err := f.fields(section, sections[section.name]...)
	for _, field := range fields {
		switch name := section.name + "." + field.name; {
		case lists[name] != nil:
			err = f.readList(name, field)
		case lists[field.name] != nil:
			err = f.readList(field.name, field)
		case name == "sandbox.memory", name == "sandbox.processes":
			field.name = "sandbox-" + field.name
			err = f.setting(field)
		case name == "web.digest-model":
			err = f.readDigestModel(field)
		case name == "web.search":
			err = f.readSearch(field)
		default:
			err = f.setting(field)
		}
		if err != nil {
			break
		}
	}
	return err
}

// items returns those of a list, each at its own line. Any other value is a list of one, or of none if it is empty.
func (f *file) items(p pair) (items []pair) {
	for _, node := range p.value.Items() {
		item := p
		item.value, item.line, item.origin = node, node.Line, f.origin(node.Line, p.key)
		items = append(items, item)
	}
	return items
}

func (f *file) readList(name string, p pair) error {
	var adds events.Settings
	for _, item := range f.items(p) {
		text, err := plain(item, item.value)
		if err != nil {
			return fmt.Errorf("%w: put it in quotes if it holds a colon or starts with a mark", err)
		}
		if err := lists[name].add(&adds, text); err != nil {
			if strings.Count(text, "(") > strings.Count(text, ")") {
				err = fmt.Errorf("%w; a rule that holds a comma or a # needs quotes", err)
			}
			return events.Invalidf("%s: %v", item.origin, err)
		}
	}
	rules := &adds.Permissions
	rules.Allow, rules.Ask, rules.Deny = f.source().Anchored(rules.Allow), f.source().Anchored(rules.Ask), f.source().Anchored(rules.Deny)
	return f.add(name, p, adds)
}

// add records what a key adds to the settings.
func (f *file) add(name string, p pair, adds events.Settings) error {
	if err := adds.Validate(); err != nil {
		return events.Invalidf("%s: %v", p.origin, err)
	}
	if !adds.IsZero() {
		f.entries = append(f.entries, entry{name: name, origin: p.origin, adds: adds})
	}
	return nil
}

func (f *file) readDigestModel(p pair) error {
	text, err := plain(p, p.value)
	if err != nil {
		return err
	}
	return f.add("web.digest-model", p, events.Settings{Web: events.Web{DigestModel: events.ModelRef(text)}})
}

func (f *file) readSearch(section pair) error {
	fields, err := f.fields(section, "backend", "url", "key-env")
	if err != nil {
		return err
	}
	var search events.Search
	for _, field := range fields {
		text, err := plain(field, field.value)
		switch {
		case err != nil:
			return err
		case text == "":
		case field.name == "backend":
			search.Backend = events.SearchBackend(strings.ToLower(text))
		case field.name == "url":
			search.URL, err = text, checkSearchURL(text)
		default:
			search.KeyEnv, err = text, checkVariable(text)
		}
		if err != nil {
			return events.Invalidf("%s: %v", field.origin, err)
		}
	}
	return f.add("web.search", section, events.Settings{Web: events.Web{Search: search}})
}

// checkSearchURL refuses a password, since settings are stored in the log.
func checkSearchURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return errors.New("write it as https://HOST/PATH, with no password; name a key's variable in key_env")
	}
	return nil
}
