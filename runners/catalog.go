package runners

import "github.com/spool-runtime/spool/runners/tools"

// Catalog answers catalog_search.
type Catalog interface{}

func catalogTools(Catalog) []tools.Tool { return nil }
