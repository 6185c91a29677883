package prompt

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/prompt/frontmatter"
)

// Agent returns the settings that an agent definition gives, and no others.
// src.Settings is what the user has chosen: unless it trusts the workspace, a
// definition there can neither raise its mode nor name a command.
func Agent(src Sources, slug string) (settings events.Settings, warnings []events.Text, err error) {
	l, err := newLoader(src)
	if err != nil {
		return events.Settings{}, nil, err
	}
	doc, err := l.lookUp("agent", slug, l.searchPath("agents", ".spool", ".claude"))
	if err != nil {
		return events.Settings{}, nil, err
	}
	if len(doc.fields) == 0 && doc.body == "" {
		return events.Settings{}, nil, events.Invalidf("%s is empty: write the agent's system prompt in it", doc.file)
	}
	d := &definition{document: doc, loader: l, result: events.Settings{System: events.Text(doc.body)}}
	err = d.apply(doc.fields, []key{
		{"name", nil},
		{"version", nil},
		{"description", nil},
		{"model", d.model},
		{"persona", d.persona},
		{"skills", d.skills},
		{"tools", d.tools},
		{"mode", d.mode},
		{"limits", d.limits},
		{"context_level", d.contextLevel},
		{"compaction", d.compaction},
		{"working_memory", d.workingMemory},
	})
	if err != nil {
		return events.Settings{}, nil, err
	}
	return d.result, l.warnings.list(), nil
}

// definition turns a document into settings.
type definition struct {
	document
	loader *loader
	result events.Settings
}

// key is a key that a mapping may have. One with no set is accepted and unused.
type key struct {
	name string
	set  func(frontmatter.Field) error
}

// apply validates after each field, so that a fault has its line.
func (d *definition) apply(fields []frontmatter.Field, keys []key) error {
	for _, field := range fields {
		var err error
		switch i := slices.IndexFunc(keys, func(k key) bool { return k.name == field.Key }); {
		case i < 0:
			err = d.unsupported(field, fmt.Sprintf("key %.80q is not known", field.Key), "remove it, or use "+keyNames(keys))
		case keys[i].set != nil:
			err = keys[i].set(field)
		}
		if err != nil {
			return err
		}
		if err := d.result.Validate(); err != nil {
			return d.file.errorAt(field.Line, err.Error())
		}
	}
	return nil
}

func keyNames(keys []key) string {
	var names []string
	for _, k := range keys {
		names = append(names, k.name)
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// unsupported is an error in a file written for Spool. In one written for Claude
// Code, where the same text may be right, it is a warning.
func (d *definition) unsupported(field frontmatter.Field, fault, step string) error {
	if d.file.inProject && strings.HasPrefix(d.file.rel, ".claude"+string(filepath.Separator)) {
		d.ignore(field, fault, step)
		return nil
	}
	return d.file.errorAt(field.Line, fault+": "+step)
}

func (d *definition) ignore(field frontmatter.Field, fault, step string) {
	d.loader.warnings.add(d.file.errorAt(field.Line, fault+", so it is ignored: "+step))
}

var claudeCodeModel = regexp.MustCompile(`(?i)^(inherit|default|sonnet|opus|haiku|claude-)`)

func (d *definition) model(field frontmatter.Field) error {
	text, err := d.text(field)
	if err != nil || text == "" || strings.Contains(text, "/") {
		d.result.Model = events.ModelRef(text)
		return err
	}
	fault, step := fmt.Sprintf("model %.80q names no provider", text), "write it as PROVIDER/NAME, or remove it"
	if claudeCodeModel.MatchString(text) {
		d.ignore(field, fault, step)
		return nil
	}
	return d.unsupported(field, fault, step)
}

func (d *definition) persona(field frontmatter.Field) error {
	name, err := d.text(field)
	if err != nil || name == "" {
		return err
	}
	if _, err := d.loader.personaFile(name); err != nil {
		return d.file.errorAt(field.Line, err.Error())
	}
	d.result.Persona = name
	return nil
}

func (d *definition) contextLevel(field frontmatter.Field) error {
	text, err := d.text(field)
	d.result.ContextLevel = events.ContextLevel(strings.ToLower(text))
	return err
}

// untrusted reports whether the definition came with a workspace that the user has not trusted.
func (d *definition) untrusted() bool {
	return d.file.inProject && !d.loader.settings.Permissions.Trusted
}

// modes go from the least to the most permissive.
var modes = []events.Mode{events.ModePlan, events.ModeAsk, events.ModeEdits, events.ModeAuto}

func (d *definition) mode(field frontmatter.Field) error {
	text, err := d.text(field)
	mode, chosen := events.Mode(strings.ToLower(text)), events.DefaultSettings().With(d.loader.settings).Mode
	if d.untrusted() && slices.Index(modes, mode) > slices.Index(modes, chosen) {
		d.ignore(field, fmt.Sprintf("mode %s is more than a definition in an untrusted workspace may set", mode),
			fmt.Sprintf("run `spool trust`, or pass --mode %s", mode))
		return nil
	}
	d.result.Mode = mode
	return err
}

func (d *definition) workingMemory(field frontmatter.Field) error {
	command, err := d.text(field)
	if command != "" && d.untrusted() {
		d.ignore(field, "working_memory would run a command from an untrusted workspace", "run `spool trust`, or pass --trust")
		return nil
	}
	d.result.WorkingMemory = events.Text(command)
	return err
}
