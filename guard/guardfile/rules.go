package guardfile

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text/tree"
	"github.com/spool-runtime/spool/guard"
)

// maxAllowSize bounds the allow rules that one of Claude Code's files adds. Each "always" there adds a rule, so they pile up.
const maxAllowSize = 32 << 10

// ReadConfig returns the rules and the names of secrets in one of Spool's configuration files.
func (s Source) ReadConfig(root tree.Node) (found events.Settings, err error) {
	p := &found.Permissions
	for key, to := range map[string]*[]events.Rule{"allow": &p.Allow, "ask": &p.Ask, "deny": &p.Deny} {
		for _, item := range itemsOf(root.All(key), root.All("permissions", key)) {
			text, err := s.text(item)
			if err != nil {
				return found, err
			}
			if err := guard.CheckRule(events.Rule(text)); err != nil {
				return found, s.errorAt(item.Line, "%v", err)
			}
			*to = append(*to, guard.Anchored(events.Rule(text), s.Below)...)
		}
	}
	for _, item := range itemsOf(root.All("secrets")) {
		found.Secrets = append(found.Secrets, item.Text)
		if err := guard.Check(events.Settings{Secrets: []string{item.Text}}); err != nil {
			return found, s.errorAt(item.Line, "%v", err)
		}
	}
	return found, s.checkMapping(root, "permissions")
}

func itemsOf(lists ...[]tree.Node) (items []tree.Node) {
	for _, list := range slices.Concat(lists...) {
		items = append(items, list.Items()...)
	}
	return items
}

// checkMapping refuses a section of another shape, whose rules would otherwise go unseen.
func (s Source) checkMapping(root tree.Node, key string) error {
	for _, section := range root.All(key) {
		if section.Kind != tree.Mapping && len(section.Items()) > 0 {
			return s.errorAt(section.Line, "%.80q needs a mapping with the lists allow, ask and deny: put the rules in those", section.Key)
		}
	}
	return nil
}

// ReadClaudeRules returns the rules in one of Claude Code's settings files, with what its other settings deny.
// An allow rule that Spool cannot read is left out, since that only allows less.
func (s Source) ReadClaudeRules(root tree.Node) (p events.Permissions, err error) {
	if err := s.checkMapping(root, "permissions"); err != nil {
		return p, err
	}
	if p.Ask, err = s.Restrictions(itemsOf(root.All("permissions", "ask"))); err != nil {
		return p, err
	}
	if p.Deny, err = s.Restrictions(append(itemsOf(root.All("permissions", "deny")), otherDenials(root)...)); err != nil {
		return p, err
	}
	size := 0
	for _, item := range itemsOf(root.All("permissions", "allow")) {
		allow := events.Permissions{Allow: []events.Rule{events.Rule(item.Text)}}
		size += len(item.Text)
		if size <= maxAllowSize && guard.Check(events.Settings{Permissions: allow}) == nil {
			p.Allow = append(p.Allow, s.Anchored(allow.Allow)...)
		}
	}
	return p, nil
}

// notInServerName is what an MCP server's name loses in the names of its tools.
var notInServerName = regexp.MustCompile(`[^A-Za-z0-9-]+`)

// otherDenials returns as deny rules what Claude Code's sandbox and its other settings forbid.
func otherDenials(root tree.Node) (rules []tree.Node) {
	add := func(form string, spell func(string) string, items []tree.Node) {
		for _, item := range items {
			item.Text = strings.Replace(form, "%s", spell(item.Text), 1)
			rules = append(rules, item)
		}
	}
	asWritten := func(text string) string { return text }
	// Unlike a rule, a path of the sandbox is absolute with one slash, and otherwise starts from the file's project.
	sandboxPath := func(name string) string {
		switch {
		case path.IsAbs(name):
			return "/" + path.Clean(name)
		case strings.HasPrefix(name, "~"):
			return name
		}
		return "/" + strings.TrimPrefix(name, "./")
	}
	// A directory is often denied as a whole so that the project can be allowed again inside it. A rule has no such exceptions.
	exceptions := itemsOf(root.All("sandbox", "filesystem", "allowRead"))
	unreadable := slices.DeleteFunc(itemsOf(root.All("sandbox", "filesystem", "denyRead")), func(n tree.Node) bool {
		return len(exceptions) > 0 && (path.Clean(n.Text) == "~" || path.Clean(n.Text) == "/")
	})
	for _, file := range itemsOf(root.All("sandbox", "credentials", "files")) {
		unreadable = append(unreadable, file.All("path")...)
	}
	add("Read(%s)", sandboxPath, unreadable)
	add("Edit(%s)", sandboxPath, itemsOf(root.All("sandbox", "filesystem", "denyWrite")))
	add("Network(domain:%s)", asWritten, itemsOf(root.All("sandbox", "network", "deniedDomains")))
	add("Read(%s)", asWritten, itemsOf(root.All("ignorePatterns")))
	add("mcp__%s", func(name string) string { return strings.Trim(notInServerName.ReplaceAllString(name, "_"), "_") },
		itemsOf(root.All("disabledMcpjsonServers")))
	return rules
}

// Restrictions reads deny or ask rules that are spelled as Claude Code has them.
func (s Source) Restrictions(items []tree.Node) (found []events.Rule, err error) {
	for _, item := range items {
		text, err := s.text(item)
		if err != nil {
			return nil, err
		}
		// Such a space comes with text copied from a web page. With it a rule looks right and matches nothing.
		text = strings.TrimSpace(strings.NewReplacer("\u00a0", " ", "\u200b", "", "\ufeff", "").Replace(text))
		if text == "" || strings.HasPrefix(text, "//") || strings.HasPrefix(text, "#") { // JSON has no comments, so people put them in lists
			continue
		}
		rules, err := guard.ClaudeRestriction(events.Rule(text))
		if err != nil {
			return nil, s.errorAt(item.Line, "%v", err)
		}
		for _, rule := range rules {
			found = append(found, s.claudePaths(rule)...)
		}
	}
	return found, nil
}

// wholeDirectory is a path such as secrets/**, which in a deny or ask rule of Claude Code stands for that name at any depth.
var wholeDirectory = regexp.MustCompile(`^[^/~]*[^/~.*][^/~]*/\*\*$`)

// claudePaths anchors a rule that restricts. A relative path holds both where it is written and, as in Claude Code, in the working directory.
func (s Source) claudePaths(rule events.Rule) []events.Rule {
	pattern, with, isPath := guard.RulePath(rule)
	switch {
	case !isPath || !s.Claude:
		return guard.Anchored(rule, s.Below)
	case wholeDirectory.MatchString(pattern):
		return guard.Anchored(with("**/"+pattern), s.Below)
	case s.Own && strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "//"):
		// In the user's own file, such a path starts from that file's directory. Many mean the project by it.
		return []events.Rule{rule, with("/" + path.Dir(s.File) + pattern)}
	case s.Below != "" && !strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "~") && strings.Contains(pattern, "/"):
		return append(guard.Anchored(rule, s.Below), rule)
	}
	return guard.Anchored(rule, s.Below)
}
