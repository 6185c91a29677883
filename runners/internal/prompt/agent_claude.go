package prompt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/internal/prompt/frontmatter"
	"github.com/spool-runtime/spool/runners/internal/spelling"
)

// unusedKeys are Claude Code's keys that Spool has no use for, as [spelling.Fold] spells them.
var unusedKeys = []string{"color", "hooks", "mcpservers", "memory", "background", "initialprompt"}

var claudeCodeModes = map[string]events.Mode{"plan": events.ModePlan, "default": events.ModeAsk, "acceptedits": events.ModeEdits}

// claudeCodeKeys applies the keys that only Claude Code has, and returns the
// other fields. Those are applied later, so Spool's own key wins wherever it stands.
func (d *definition) claudeCodeKeys() (rest []frontmatter.Field, err error) {
	keys := map[string]func(frontmatter.Field) error{
		"disallowedtools": d.disallowedTools,
		"permissionmode":  d.permissionMode,
		"maxturns":        whole(d, &d.result.MaxTurns, 1),
		"isolation":       d.workspace,
	}
	for _, field := range d.fields {
		switch name := spelling.Fold(field.Key); {
		case keys[name] != nil:
			if err := d.apply([]frontmatter.Field{field}, []key{{field.Key, keys[name]}}); err != nil {
				return nil, err
			}
		case slices.Contains(unusedKeys, name):
			d.ignore(field, fmt.Sprintf("key %q is Claude Code's", field.Key), "remove it if only Spool reads this file")
		default:
			rest = append(rest, field)
		}
	}
	return rest, nil
}

func (d *definition) permissionMode(field frontmatter.Field) error {
	text, err := d.text(field)
	d.lines["mode"] = field.Line
	if d.result.Mode = claudeCodeModes[spelling.Fold(text)]; d.result.Mode == "" && text != "" {
		d.ignore(field, fmt.Sprintf("permissionMode %.80q has no equal in Spool", text), "set mode to plan, ask, edits or auto")
	}
	return err
}

// disallowedTools gives deny rules. One that is not understood is an error, since to ignore it would allow more.
func (d *definition) disallowedTools(field frontmatter.Field) error {
	var deny []events.Rule
	for _, item := range items(field) {
		text, err := d.text(item)
		if err != nil {
			return err
		}
		for _, name := range listItem.FindAllString(text, -1) {
			rule := events.Rule(toolName(strings.TrimSpace(name)))
			if rule == "" {
				continue
			}
			if err := guard.CheckRule(rule); err != nil {
				return d.file.errorAt(item.Line, err.Error())
			}
			deny = append(deny, rule)
		}
	}
	d.result.Permissions = d.result.Permissions.With(events.Permissions{Deny: deny})
	return nil
}
