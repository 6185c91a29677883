package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
)

func (a *app) rebuildCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rebuild",
		Short: "Discard the projections and make them again from the log",
		Args:  takes(0, 0),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, _ []string) error {
			all, err := query(ctx, a, rt, store.Options{Rebuild: true}, (*store.DB).Sessions)
			if err != nil {
				return err
			}
			if _, err := a.catalogOf(rt).Rebuild(ctx); errors.Is(err, events.ErrCorrupt) {
				a.warn("the catalog lacks some records: " + err.Error())
			} else if err != nil {
				return err
			}
			report := struct {
				Sessions int      `json:"sessions"`
				Events   uint64   `json:"events"`
				Damaged  []string `json:"damaged"`
			}{Sessions: len(all), Damaged: []string{}}
			for _, s := range all {
				report.Events += s.Events
				if s.Damage != "" {
					report.Damaged = append(report.Damaged, string(s.Session))
				}
			}
			if a.json {
				a.out.JSON(report)
			} else {
				a.out.Line(screen.Plain, "rebuilt %s from %s", screen.Count(report.Sessions, "session"), screen.Count(report.Events, "event"))
			}
			if len(report.Damaged) > 0 {
				e := classify(fmt.Errorf("%w in %s: `spool show` says where", events.ErrCorrupt, strings.Join(report.Damaged, ", ")))
				e.inJSON = true
				return e
			}
			return nil
		}),
	}
}
