package config

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/spool-runtime/spool/events"
)

func (c *Config) declareCheckpoints() {
	f, s, defaults := c.RunFlags, &c.Settings, events.Limits{}.OrDefault()
	f.Var(Word(&s.Checkpoints, func(v events.Coverage) error { return events.Settings{Checkpoints: v}.Validate() }),
		"checkpoints", "`CALLS` that can be rewound: all, or files to leave out the shell's (default all)")
	f.Var(size(&s.Limits.FileSize), "max-file-size", fmt.Sprintf("a file tool changes no file over this `SIZE` (default %dMiB)", defaults.FileSize>>20))
	f.Var(Positive(&s.Limits.Files), "max-files", fmt.Sprintf("one call of a file tool changes at most `N` files (default %d)", defaults.Files))
	f.Var(size(&s.Limits.TotalSize), "max-change-size", fmt.Sprintf("one call of a file tool changes at most this `SIZE` in all (default %dMiB)", defaults.TotalSize>>20))
	f.Var(size(&s.Limits.KeptSize), "max-kept-size", fmt.Sprintf("a command's change to a file over this `SIZE` cannot be rewound (default %dMiB)", defaults.KeptSize>>20))
}

// lowersCoverage reports whether less could be rewound with a change than with the user's own settings.
func lowersCoverage(change, own events.Settings) bool {
	kept := change.Limits.KeptSize
	return change.Checkpoints == events.CoverFiles && own.Checkpoints != events.CoverFiles ||
		kept > 0 && kept < own.Limits.OrDefault().KeptSize
}

// maxSize is the most that [events.Settings] takes.
const maxSize = 1 << 30

// sizeUnits are as GNU tools read them.
var sizeUnits = map[string]float64{
	"": 1, "b": 1, "k": 1 << 10, "kib": 1 << 10, "kb": 1e3, "m": 1 << 20, "mib": 1 << 20, "mb": 1e6, "g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
}

func size(to *int64) pflag.Value { return sizeUpTo(to, maxSize) }

func sizeUpTo(to *int64, most float64) pflag.Value {
	return value{func(text string) error {
		compact := strings.ToLower(strings.NewReplacer("_", "", " ", "").Replace(text))
		unit := strings.TrimLeft(compact, "0123456789.")
		n, err := strconv.ParseFloat(strings.TrimSuffix(compact, unit), 64)
		n *= sizeUnits[unit]
		if err != nil || n < 1 || n > most {
			return fmt.Errorf("%.80q is not a size from 1 byte to %.0fGiB: write it like 2MiB or 500k", text, most/(1<<30))
		}
		*to = int64(n)
		return nil
	}}
}
