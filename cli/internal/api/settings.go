package api

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

// settings are those that a client may choose. Trust, hooks and the sandbox stay the server's.
type settings struct {
	Model         events.ModelRef `json:"model"`
	Mode          events.Mode     `json:"mode"`
	System        events.Text     `json:"system"`
	Allow         []events.Rule   `json:"allow"`
	Deny          []events.Rule   `json:"deny"`
	OnAsk         events.OnAsk    `json:"on_ask"`
	Net           events.Net      `json:"net"`
	ContextWindow int             `json:"context_window"`
	MaxTurns      int             `json:"max_turns"`
	TokenBudget   int64           `json:"token_budget"`
	MaxUSD        float64         `json:"max_usd"`
	Effort        events.Effort   `json:"effort"`
	FallbackModel modelList       `json:"fallback_model"`
	RetryFor      duration        `json:"retry_for"`
}

// modelList is a list of models, or one.
type modelList []events.ModelRef

// UnmarshalJSON implements [json.Unmarshaler].
func (l *modelList) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) != nil {
		return json.Unmarshal(data, (*[]events.ModelRef)(l))
	}
	*l = events.ParseModels(one)
	return nil
}

// duration is written as on the command line.
type duration time.Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := guard.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

// change refuses what goes beyond the server's own settings.
func (in settings) change(server events.Settings) (events.Settings, error) {
	change := events.Settings{
		Model: in.Model, Mode: in.Mode, System: in.System, ContextWindow: in.ContextWindow,
		MaxTurns: in.MaxTurns, TokenBudget: in.TokenBudget, MaxUSD: in.MaxUSD,
		Effort: in.Effort, FallbackModels: in.FallbackModel, RetryFor: time.Duration(in.RetryFor),
		Permissions: events.Permissions{Allow: in.Allow, Deny: in.Deny, OnAsk: in.OnAsk}, Sandbox: events.Sandbox{Net: in.Net},
	}
	reaches, reach := []events.Net{events.NetNone, events.NetRegistries, events.NetAll}, cmp.Or(server.Sandbox.Net, events.NetRegistries)
	switch {
	case in.Model.IsRecording() && in.Model != server.Model:
		return change, events.Invalidf("a recorded model is a file of the server: give it to `spool serve --model`")
	case slices.Index(reaches, in.Net) > slices.Index(reaches, reach):
		return change, events.Invalidf("net %s is more than the server's %s: ask for less, or raise `spool serve --net`", in.Net, reach)
	}
	return change, cmp.Or(change.Validate(), within("max_turns", in.MaxTurns, server.MaxTurns),
		within("token_budget", in.TokenBudget, server.TokenBudget), within("max_usd", in.MaxUSD, server.MaxUSD))
}

func within[N int | int64 | float64](name string, asked, most N) error {
	switch {
	case asked < 0:
		return events.Invalidf("%s is negative: give a number above 0", name)
	case most > 0 && asked > most:
		return events.Invalidf("%s is %v, and the server allows %v: ask for less", name, asked, most)
	default:
		return nil
	}
}

// capped keeps a definition's limits within the server's.
func capped(defined, server events.Settings) events.Settings {
	defined.MaxTurns, defined.TokenBudget = lower(defined.MaxTurns, server.MaxTurns), lower(defined.TokenBudget, server.TokenBudget)
	defined.MaxUSD = lower(defined.MaxUSD, server.MaxUSD)
	return defined
}

func lower[N int | int64 | float64](asked, most N) N {
	if most > 0 && (asked < 0 || asked > most) {
		return most
	}
	return asked
}
