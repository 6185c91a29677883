package prompt

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text/tree"
	"github.com/spool-runtime/spool/guard"
)

func (d *definition) limits(field tree.Node) error {
	return d.nested(field, []key{
		{"turns", whole(d, &d.result.MaxTurns, 1)},
		{"tokens", whole(d, &d.result.TokenBudget, 0)},
		{"cost", d.cost},
		{"depth", whole(d, &d.result.MaxDepth, 0)},
		{"children", whole(d, &d.result.MaxChildren, 0)},
	})
}

func (d *definition) compaction(field tree.Node) error {
	// verified is the strategy that verify asks for, whichever key comes first.
	var verified events.Strategy
	err := d.nested(field, []key{
		{"strategy", d.strategy},
		{"keep_recent", whole(d, &d.result.KeepRecent, 0)},
		{"verify", func(field tree.Node) (err error) {
			verified, err = d.verify(field)
			return err
		}},
		{"context_window", whole(d, &d.result.ContextWindow, 1)},
	})
	if err == nil && verified == events.StrategyStructured && d.result.Compaction == events.StrategyVerified {
		return d.file.errorAt(field.Line, "compaction has both `strategy: verified` and `verify: false`: remove one")
	}
	d.result.Compaction = cmp.Or(verified, d.result.Compaction)
	return err
}

func (d *definition) nested(field tree.Node, keys []key) error {
	if field.Kind != tree.Mapping && field.Kind != tree.Null {
		return d.file.errorAt(field.Line, fmt.Sprintf("%s must be a mapping: put %s on indented lines below it", field.Key, keyNames(keys)))
	}
	return d.apply(field.Children, keys)
}

func (d *definition) strategy(field tree.Node) error {
	text, err := d.text(field)
	d.result.Compaction = events.Strategy(strings.ToLower(text))
	return err
}

func (d *definition) verify(field tree.Node) (events.Strategy, error) {
	text, err := d.text(field)
	switch yes, unclear := guard.ParseBool(text); {
	case text == "":
		return "", err
	case unclear != nil:
		return "", d.file.errorAt(field.Line, fmt.Sprintf("verify cannot be %.80q: write true or false", text))
	case yes:
		return events.StrategyVerified, nil
	default:
		return events.StrategyStructured, nil
	}
}

// whole returns a setter for a whole number. A written 0 is [events.None], since
// a zero setting means "as before".
func whole[N int | int64](d *definition, target *N, least N) func(tree.Node) error {
	return func(field tree.Node) error {
		text, err := d.text(field)
		if err != nil || text == "" {
			return err
		}
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, strconv.IntSize)
		if err != nil || N(n) < least {
			return d.file.errorAt(field.Line, fmt.Sprintf("%s cannot be %.80q: write a whole number of %d or more, in digits only", field.Key, text, least))
		}
		*target = cmp.Or(N(n), events.None)
		return nil
	}
}

var dollars = regexp.MustCompile(`^\$?(\d{1,9}(\.\d*)?|\.\d+)$`)

func (d *definition) cost(field tree.Node) error {
	text, err := d.text(field)
	if err != nil || text == "" {
		return err
	}
	usd, err := strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
	if err != nil || !dollars.MatchString(text) {
		return d.file.errorAt(field.Line, fmt.Sprintf("cost cannot be %.80q: write US dollars such as 2.50, or 0 for no limit", text))
	}
	d.result.MaxUSD = cmp.Or(usd, events.None)
	return nil
}
