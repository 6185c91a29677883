package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/catalog"
	"github.com/spool-runtime/spool/runners"
)

func (a *app) catalogOf(rt *runners.Runtime) catalog.Catalog {
	return catalog.New(a.projectionsDir(), rt.Store())
}

// lateCatalog is the catalog of a runtime that is not open yet.
type lateCatalog func() catalog.Catalog

func (c lateCatalog) Search(ctx context.Context, index, query string, limit int) ([]projections.Hit, error) {
	return c().Search(ctx, index, query, limit)
}

func (a *app) catalog(rt func() *runners.Runtime) runners.Catalog {
	return lateCatalog(func() catalog.Catalog { return a.catalogOf(rt()) })
}

// tidyCatalog takes the records of sources that are gone off this machine's disk, which the next search would do too.
func (a *app) tidyCatalog(ctx context.Context, rt *runners.Runtime) {
	if _, err := a.catalogOf(rt).Update(ctx); err != nil {
		a.warn("the catalog is not up to date: " + err.Error())
	}
}

func (a *app) catalogCommand() *cobra.Command {
	limit := 10
	search := &cobra.Command{
		Use:   "search INDEX QUERY",
		Short: "Find an index's records by their words, the best first",
		Long: "Find the records that have any of the words, in any letter case. Rare words count for more.\n" +
			"A term such as CVE-2026-1234 needs all its words. With --json, each record is printed whole, with its provenance.",
		Args: takes(2, -1),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, args []string) error {
			query := strings.Join(args[1:], " ")
			hits, err := a.catalogOf(rt).Search(ctx, args[0], query, limit)
			if err != nil {
				return err
			}
			var rows [][]string
			for _, hit := range hits {
				if a.json {
					a.out.JSON(hit)
				} else {
					rows = append(rows, []string{fmt.Sprintf("%.2f", hit.Score), hit.Provenance.Source, hit.Excerpt})
				}
			}
			a.printTable([]string{"SCORE", "SOURCE", "RECORD"}, rows, "no record matches")
			return nil
		}),
	}
	search.Flags().Var(config.Positive(&limit), "limit", "print at most `N` records (default 10)")
	return withSubcommands("catalog", "Search the records that sources have pulled", search)
}
