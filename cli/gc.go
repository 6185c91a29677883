package cli

import (
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

func (a *app) gcCommand() *cobra.Command {
	var opts runners.CollectOptions
	var age string
	cmd := &cobra.Command{
		Use:   "gc --older-than AGE",
		Short: "Erase old sessions that have ended, and blobs that nothing names",
		Long: "Erase each session that has ended and has had no event for AGE, together with its children.\n" +
			"Held sessions, sources that are not removed, and those that a fork or a running workflow needs stay. It is safe while runners write.",
		Args: takes(0, 0),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, _ []string) (err error) {
			if opts.OlderThan, err = parseRetentionAge(age); err != nil {
				return err
			}
			removal, err := rt.Collect(ctx, opts)
			if err != nil {
				return err
			}
			return a.finishRemoval(ctx, rt, removal)
		}),
	}
	cmd.Flags().StringVar(&age, "older-than", "", "the least `AGE`, such as 30d, 2w or 12h")
	cmd.Flags().StringVar(&opts.Archive, "archive", "", "first copy the sessions to a file in `DIR`, which restore reads")
	cmd.Flags().BoolVar(&opts.Overwrite, "overwrite", false, "have an external server overwrite over 5,000 messages too, which rewrites a block file for each")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "list what would go, and change nothing")
	return cmd
}

// parseRetentionAge adds days and weeks to Go's durations.
func parseRetentionAge(text string) (time.Duration, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	for suffix, unit := range map[string]time.Duration{"d": 24 * time.Hour, "w": 7 * 24 * time.Hour} {
		number, found := strings.CutSuffix(lower, suffix)
		if n, err := strconv.ParseFloat(number, 64); found && err == nil && n >= 0 && n*float64(unit) < math.MaxInt64 {
			return time.Duration(n * float64(unit)), nil
		}
	}
	age, err := time.ParseDuration(lower)
	if err != nil || age < 0 {
		return 0, events.Invalidf("--older-than needs an age, not %.40q: give one such as 30d, 2w or 12h", text)
	}
	return age, nil
}
