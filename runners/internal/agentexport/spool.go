package agentexport

import (
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/agentexport/merge"
	"github.com/spool-runtime/spool/runners/internal/mcp"
)

// spool writes definitions that resolve to the same bundle. The prompt stays in its
// definition: in the context file it would come twice, and reach the children.
func spool(p *plan) {
	p.block.name = "default"
	p.block.text = "The default agent of this project is `" + p.root.key + "`, in " + p.definitionPath(p.root) + "."
	personas := map[string]bool{}
	for _, m := range append([]*member{p.root}, p.children...) {
		p.document(p.definitionPath(m), definitionFields(m), string(m.Settings.System))
		if name := m.Settings.Persona; name != "" && !personas[name] {
			personas[name] = true
			p.document(path.Join(".spool/personas", name+".md"), merge.Object{field("name", jsonString(name)), field("context", jsonString(m.Persona.Context))}, m.Persona.Text)
		}
	}
	for _, s := range p.skills {
		p.copySkill(s, inPlugin(p.layout.Skills, s.Name), s.Text)
	}
	p.exportServers("mcpServers", references{open: "${", close: "}", defaults: true}, func(s mcp.Server) json.RawMessage {
		entry := append(dotMCP(s), field("cwd", jsonString(s.Dir)), field("startup_timeout", number(s.StartupTimeout.Milliseconds())))
		if s.Unconfined {
			entry = append(entry, field("sandbox", json.RawMessage("false")))
		}
		return entry.JSON()
	})
	p.set(jsonString(p.root.key), "agent")
	p.add(ruleTexts(p.configured), "deny")
}

// inPlugin returns the path of NAME in a directory of Spool's, or of PLUGIN:NAME in that plugin's.
func inPlugin(dir, name string) string {
	if plugin, own, ok := strings.Cut(name, ":"); ok {
		return path.Join(path.Dir(dir), "plugins", plugin, path.Base(dir), own)
	}
	return path.Join(dir, name)
}

// definitionPath has the version only if the bundle has another definition with the slug.
func (p *plan) definitionPath(m *member) string {
	name := m.Slug
	for key, other := range p.bundle.Agents {
		if other.Slug == m.Slug && key != m.key {
			name = m.key
		}
	}
	return inPlugin(p.layout.Agents, name) + ".md"
}

func ruleTexts(rules []events.Rule) (texts []string) {
	for _, r := range rules {
		texts = append(texts, string(r))
	}
	return texts
}

func definitionFields(m *member) merge.Object {
	s := m.Settings
	var children, cost json.RawMessage
	if m.Children != nil {
		var links []string
		for _, link := range m.Children {
			if slug, _, _ := strings.Cut(link.Agent, "@"); slug != link.Alias {
				link.Agent += " as " + link.Alias
			}
			links = append(links, link.Agent)
		}
		children = fullList(links)
	}
	if s.MaxUSD != 0 {
		cost = strconv.AppendFloat(nil, max(s.MaxUSD, 0), 'f', -1, 64)
	}
	var fallbacks []string
	for _, ref := range s.FallbackModels {
		fallbacks = append(fallbacks, string(ref))
	}
	fields := merge.Object{
		field("name", jsonString(m.Name)), field("version", jsonString(m.Version)), field("description", jsonString(m.Description)),
		field("model", jsonString(string(s.Model))), field("persona", jsonString(s.Persona)), field("mode", jsonString(string(s.Mode))),
		field("fallback_model", list(fallbacks)), field("effort", jsonString(string(s.Effort))),
		field("retry_for", duration(s.RetryFor)), field("request_timeout", duration(s.RequestTimeout)),
		field("tools", allowList(s.Tools)), field("disallowedTools", list(ruleTexts(s.Permissions.Deny))),
		field("skills", allowList(s.Skills)), field("children", children),
		field("limits", object(field("turns", limit(s.MaxTurns)), field("tokens", limit(s.TokenBudget)), field("cost", cost),
			field("depth", limit(s.MaxDepth)), field("children", limit(s.MaxChildren)))),
		field("context_level", jsonString(string(s.ContextLevel))),
		field("compaction", object(field("strategy", jsonString(string(s.Compaction))), field("keep_recent", limit(s.KeepRecent)), field("context_window", limit(s.ContextWindow)))),
		field("working_memory", jsonString(string(s.WorkingMemory))), field("setup", jsonString(string(s.Setup))), field("workspace", jsonString(string(s.Workspace))),
	}
	if !slices.ContainsFunc(fields, func(f merge.Field) bool { return f.Value != nil }) {
		// With no key at all, one at the start of the body would be reported as misplaced.
		return merge.Object{field("workspace_sharing", jsonString("isolated"))}
	}
	return fields
}

func duration(d time.Duration) json.RawMessage {
	if d == 0 {
		return nil
	}
	return jsonString(d.String())
}

func allowList(names events.Names) json.RawMessage {
	if names == "" {
		return nil
	}
	return fullList(names.List())
}

func limit[N int | int64](n N) json.RawMessage {
	if n == events.None {
		return json.RawMessage("0")
	}
	return number(n)
}
