package agentexport

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/internal/mcp"
	"github.com/spool-runtime/spool/runners/internal/prompt"
)

// read fills in what is to be exported. What an untrusted project may not do in Spool, it may not do through an export.
func (p *plan) read(req Request, d *destination) error {
	src, chosen := req.Sources, req.Sources.Settings
	settings, warnings, err := prompt.Agent(src, req.Slug)
	if err != nil {
		return err
	}
	if p.bundle, err = prompt.Decode(settings.Agent); err != nil {
		return err
	}
	p.fingerprint, p.warnings, p.configured = settings.Agent.Fingerprint, warnings, chosen.Permissions.Deny
	p.secrets = map[string]string{}
	maps.Copy(p.secrets, req.Secrets)
	p.inProject = sameFile(src.Workspace, d.Path)
	switch children := p.bundle.Agents[p.bundle.Root].Children; {
	case p.inProject && p.layout.Runtime == guard.Spool:
		return events.Invalidf("%s is the project itself, where Spool has the agent already: name another directory", d.Path)
	case len(children) > 0 && p.layout.Agents == "":
		return events.Invalidf("%s has no agents directory, so the child agents of %s cannot be exported: remove `children`, or choose another runtime", p.layout.Runtime, p.bundle.Root)
	case p.inProject && p.layout.Context == "AGENTS.md":
		p.warnf("Spool reads AGENTS.md too, so every session in this project now gets the prompt of %s", p.bundle.Root)
	case p.inProject:
		p.warnf("Spool reads .claude too, and CLAUDE.md where there is no AGENTS.md, so its sessions in this project now get what is exported")
	}
	if len(chosen.Permissions.Ask)+len(chosen.Hooks) > 0 {
		p.warnf("the ask rules and hooks of your configuration are not exported")
	}
	if err := p.readTree(src, settings); err != nil {
		return err
	}
	return cmp.Or(p.readSkills(src, d), p.readServers(src))
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// readServers takes the servers that a session of the agent could call.
func (p *plan) readServers(src prompt.Sources) error {
	if p.inProject && p.layout.MCP == ".mcp.json" {
		p.warnf(".mcp.json is the project's own, so it is left as it is, without the servers of your mcp.json")
		return nil
	}
	var files []string
	for _, root := range src.Roots {
		files = append(files, filepath.Join(root, "mcp.json"))
	}
	own := filepath.Join(src.Workspace, ".mcp.json")
	if _, err := os.Stat(own); src.Settings.Permissions.Trusted {
		files = append(files, own)
	} else if err == nil {
		p.warnf("the servers of %s are not exported, because this directory is not trusted: run `spool trust`, or pass --trust", own)
	}
	byName := map[string]mcp.Server{}
	for _, file := range files {
		listed, err := mcp.Declared(file, os.Getenv)
		if err != nil {
			return err
		}
		for _, server := range listed {
			byName[server.Name] = server
		}
	}
	moved := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if all, some := p.root.serverTools(name); all || len(some) > 0 {
			p.servers = append(p.servers, byName[name].WithoutSecrets(moved))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(moved)) {
		p.warnf("an MCP server has a credential written out, so the export refers to the variable %s: set it to that value", name)
		if len(moved[name]) >= minFoundSecret {
			p.secrets[name] = moved[name]
		}
	}
	for i, s := range p.servers {
		p.servers[i] = s.Rewrite(p.referToSecrets)
	}
	return nil
}

// These are the lengths from which a value is looked for in other texts. A
// shorter one would be found by chance, as would a password such as "postgres".
const (
	minSecret      = 8
	minFoundSecret = 12
)

func (p *plan) referToSecrets(text string) string {
	for _, name := range slices.Sorted(maps.Keys(p.secrets)) {
		if value := p.secrets[name]; len(value) >= minSecret {
			text = strings.ReplaceAll(text, ":-"+value+"}", "}")
			text = strings.ReplaceAll(text, value, "${"+name+"}")
		}
	}
	return text
}

// checkSecrets refuses a credential in a place where no reference can stand for it.
func (p *plan) checkSecrets() error {
	texts := map[string]string{p.layout.Context: p.block.text}
	for _, f := range p.files {
		texts[f.path] = string(f.data)
	}
	for path, settings := range p.settings {
		for _, s := range settings {
			texts[path] += s.String() + " " + string(s.Value) + "\n"
		}
	}
	for _, path := range slices.Sorted(maps.Keys(texts)) {
		for _, name := range slices.Sorted(maps.Keys(p.secrets)) {
			value := p.secrets[name]
			if len(value) >= minSecret && (strings.Contains(texts[path], value) || strings.Contains(texts[path], strings.Trim(string(jsonString(value)), `"`))) {
				return events.Invalidf("%s would hold the value of %s: take it out of the definition, skill or rule that has it", path, name)
			}
		}
	}
	return nil
}
