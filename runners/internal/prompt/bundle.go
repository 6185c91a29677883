package prompt

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/spool-runtime/spool/events"
)

const (
	maxBundled    = 128
	maxBundleText = 2 << 20
)

// Bundle is a definition with all below it, resolved. It names no path, and has
// each definition once. Its JSON is hashed, so a change of tags or of their order changes every fingerprint.
type Bundle struct {
	// Root is a key of Agents. The keys are SLUG, or SLUG@VERSION for a definition that has a version.
	Root   string                `json:"root"`
	Agents map[string]Definition `json:"agents"`
	// FromProject has the keys of the definitions that need the workspace to be
	// trusted. It is about where they were found, so it is no part of the fingerprint.
	FromProject []string `json:"from_project,omitempty"`
}

// Definition is one agent of a bundle, as it is written: trust takes nothing from it.
type Definition struct {
	Slug        string `json:"slug"`
	Version     string `json:"version,omitempty"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	// Settings has the prompt, the tools and the configuration.
	Settings events.Settings `json:"settings,omitzero"`
	Persona  Persona         `json:"persona,omitzero"`
	// Skills has the content hash of each skill that the definition lists and that exists.
	Skills map[string]events.Hash `json:"skills,omitempty"`
	// Children is sorted by alias. It is nil if the definition has no list, and empty if the list is.
	Children []Link `json:"children,omitzero"`
}

// Link is a child under the name that its parent has for it. Agent is a key of [Bundle.Agents].
type Link struct {
	Alias string `json:"alias"`
	Agent string `json:"agent"`
}

// Decode returns the bundle that a session has on record, which is empty if it has none.
func Decode(agent events.Agent) (Bundle, error) {
	var b Bundle
	if agent.Bundle == "" {
		return b, nil
	}
	if err := json.Unmarshal([]byte(agent.Bundle), &b); err != nil || !b.closed() {
		return Bundle{}, events.Invalidf("the recorded bundle of agent %.80q cannot be read: pass --agent to resolve it again", agent.Slug)
	}
	return b, nil
}

// closed reports whether every key that the bundle names is in it.
func (b Bundle) closed() bool {
	_, ok := b.Agents[b.Root]
	for _, d := range b.Agents {
		for _, link := range d.Children {
			_, found := b.Agents[link.Agent]
			ok = ok && found
		}
	}
	return ok
}

// bundle returns the bundle of a node's tree.
func (r *resolver) bundle(tree []*node) Bundle {
	b := Bundle{Root: tree[0].ref.String(), Agents: map[string]Definition{}}
	for _, n := range tree {
		d := Definition{
			Slug: n.ref.slug, Version: n.ref.version, Name: n.name, Description: n.description,
			Settings: n.result, Persona: n.personaText, Children: n.links, Skills: map[string]events.Hash{},
		}
		for _, name := range n.result.Skills.List() {
			if s, ok := r.skillNamed(name); ok {
				d.Skills[name] = r.skillHash(s)
			}
		}
		b.Agents[n.ref.String()] = d
		if n.file.inProject {
			b.FromProject = append(b.FromProject, n.ref.String())
		}
	}
	slices.Sort(b.FromProject)
	return b
}

// below returns the bundle that one of its definitions would have by itself.
func (b Bundle) below(key string) Bundle {
	part := Bundle{Root: key, Agents: map[string]Definition{key: b.Agents[key]}}
	for queue := []string{key}; len(queue) > 0; queue = queue[1:] {
		for _, link := range b.Agents[queue[0]].Children {
			if _, seen := part.Agents[link.Agent]; !seen {
				part.Agents[link.Agent], queue = b.Agents[link.Agent], append(queue, link.Agent)
			}
		}
	}
	part.FromProject = slices.DeleteFunc(slices.Sorted(maps.Keys(part.Agents)), func(key string) bool { return !slices.Contains(b.FromProject, key) })
	return part
}

// settings returns what the root asks for, less what it may not have, with the bundle on record.
func (b Bundle) settings(chosen events.Settings) (events.Settings, error) {
	root := b.Agents[b.Root]
	settings := root.Settings
	if slices.Contains(b.FromProject, b.Root) {
		settings, _ = withhold(root.Slug, settings, chosen)
	}
	whole, err := json.Marshal(b)
	if err != nil {
		return events.Settings{}, err
	}
	content, err := json.Marshal(Bundle{Root: b.Root, Agents: b.Agents})
	if err != nil {
		return events.Settings{}, err
	}
	settings.Agent = events.Agent{Slug: root.Slug, Version: root.Version, Bundle: events.JSON(whole), Fingerprint: events.Sum(content)}
	if err := settings.Validate(); err != nil {
		return events.Settings{}, err
	}
	return settings, nil
}
