package events

import (
	"cmp"
	"slices"
)

// The rules in this file are the values of [Setting.Untrusted] and [Setting.UntrustedDefinition].

func anyValue(_, _ Settings) bool { return true }

func noHigherMode(asked, chosen Settings) bool {
	return !asked.Mode.Exceeds(cmp.Or(chosen.Mode, DefaultSettings().Mode))
}

func noHigherTokenBudget(asked, chosen Settings) bool {
	return withinBudget(asked.TokenBudget, chosen.TokenBudget)
}

func noHigherMaxUSD(asked, chosen Settings) bool { return withinBudget(asked.MaxUSD, chosen.MaxUSD) }

func withinBudget[N int64 | float64](asked, chosen N) bool {
	return chosen <= 0 || asked != None && asked <= chosen
}

func noLessCoverage(asked, chosen Settings) bool {
	return asked.Checkpoints != CoverFiles || chosen.Checkpoints == CoverFiles
}

func noLowerKeptSize(asked, chosen Settings) bool {
	return asked.Limits.KeptSize >= chosen.Limits.OrDefault().KeptSize
}

// sameProvider allows any live provider if the user has chosen no model. A recording would read a file of the user's.
func sameProvider(asked, chosen Settings) bool {
	provider := asked.Model.Provider()
	return provider == "" || provider == chosen.Model.Provider() || chosen.Model == "" && !asked.Model.IsRecording()
}

func fallbacksOfSameProvider(asked, chosen Settings) bool {
	provider := cmp.Or(chosen.Model, asked.Model).Provider()
	return !slices.ContainsFunc(asked.Models()[1:], func(ref ModelRef) bool { return ref.Provider() != provider })
}
