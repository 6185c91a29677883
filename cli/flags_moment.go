package cli

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/runners"
)

// declareMoment adds --turn and --at. verb is what the command does at that moment.
func declareMoment(flags *pflag.FlagSet, at *runners.Moment, verb string) {
	flags.Var(config.Whole(func(n int) { at.Turn = &n }), "turn", verb+" the end of turn `N`, after its reply and its results; 0 is before the first reply")
	flags.Func("at", verb+" the point just after event `SEQ`, as spool events numbers them", func(text string) error {
		var seq int
		if config.Positive(&seq).Set(text) != nil {
			return errors.New("events are numbered from 1")
		}
		at.Seq = uint64(seq)
		return nil
	})
}
