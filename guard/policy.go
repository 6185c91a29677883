package guard

import (
	"cmp"
	"errors"

	"github.com/spool-runtime/spool/events"
)

// Action is what becomes of a call.
type Action string

// The actions.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

// Call is a tool call to decide on.
type Call struct {
	Tool      string
	Effect    events.Effect
	Tracking  events.Tracking
	Arguments events.JSON
	// Resolve returns the absolute path, free of links, that a file name leads to. It may be nil.
	Resolve func(name string) string
}

// Verdict is a decision and its grounds.
type Verdict struct {
	Action Action
	// Rule names what decided, such as "mode auto", "deny Read(.env)" or "protected .mcp.json".
	Rule string
	// Reason is a sentence for the model with [Deny], and may be a remark for the user with [Ask].
	Reason string
	// Always is, with [Ask], the narrow rules that would allow the call, if any would.
	Always []events.Rule
}

// Policy decides for one session. It never changes, and is safe for concurrent use.
type Policy struct {
	settings events.Settings
	zones    zones
	place    Place
}

// CheckRule says what is wrong with a rule, if anything.
func CheckRule(events.Rule) error { return nil }

// Check says what is wrong with the settings that a [Policy] is made from.
func Check(settings events.Settings) (err error) {
	for _, name := range settings.Permissions.Unprotect {
		err = cmp.Or(err, checkUnprotect(name))
	}
	return err
}

// NewPolicy returns the policy that the settings give in a place.
func NewPolicy(settings events.Settings, place Place) (*Policy, error) {
	return &Policy{settings: settings, place: place, zones: newZones(settings, place)}, Check(settings)
}

// Decide judges a call.
func (p *Policy) Decide(call Call) Verdict {
	mode := cmp.Or(p.settings.Mode, events.ModeAsk)
	v := Verdict{Action: Ask, Rule: "mode " + string(mode)}
	switch {
	case !p.settings.Tools.Allows(call.Tool):
		return Verdict{Action: Deny, Rule: "tools", Reason: call.Tool + " is not among this agent's tools."}
	case call.Effect == events.EffectRead, mode == events.ModeAuto, mode == events.ModeEdits && call.Tracking == events.TrackFiles:
		v.Action = Allow
	case mode == events.ModePlan:
		v.Action, v.Reason = Deny, "The session is in plan mode."
	}
	return v
}

// Readable says why a file cannot be read, or returns nil.
func (p *Policy) Readable(abs string) error {
	if z := p.zones.find(fold(abs)); z != nil && z.noRead {
		return errors.New("is protected")
	}
	return nil
}

// Editable says why a file cannot be changed, or returns nil.
func (p *Policy) Editable(abs string) error {
	if p.zones.find(fold(abs)) != nil {
		return errors.New("is protected")
	}
	return nil
}

// Secret reports whether a file's content must stay out of checkpoints.
func (p *Policy) Secret(abs string) bool { return p.Editable(abs) != nil }

// Paths returns the absolute paths that commands can neither read nor edit, and those that they cannot edit.
func (p *Policy) Paths() (hidden, frozen []string) {
	for _, z := range p.zones.all {
		if z.noRead {
			hidden = append(hidden, z.path)
		} else {
			frozen = append(frozen, z.path)
		}
	}
	return hidden, frozen
}

// Lifted reports whether the user has lifted the protection of a path in the workspace, such as .git/hooks.
func (p *Policy) Lifted(rel string) bool { return p.zones.lifts(zone{}, fold(p.place.absolute(rel))) }

// HasPatterns reports whether [Policy.Paths] leaves out files that deny rules match.
func (p *Policy) HasPatterns() bool { return false }

// Reach says whether a confined command may connect to a host.
func (p *Policy) Reach(_ string, _ uint16, _ []string) Verdict {
	return Verdict{Action: Deny, Rule: "net none", Reason: "use --net all"}
}

// Names reports whether an allow rule names this very host.
func (p *Policy) Names(_ string, _ uint16) bool { return false }
