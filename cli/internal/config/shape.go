package config

import (
	"github.com/goccy/go-yaml/token"

	"github.com/spool-runtime/spool/events"
)

// The parser's time and memory grow with the product of these, so they are checked before it runs.
const (
	maxTokens    = 16 << 10
	maxDepth     = 16
	maxKeyLength = 256
)

func (f *file) checkShape(tokens token.Tokens) error {
	// columns has the indentation of each open block, and brackets counts the open [ and {.
	var columns []int
	brackets := 0
	open := func(t *token.Token) {
		if brackets > 0 {
			return
		}
		for len(columns) > 0 && columns[len(columns)-1] >= t.Position.Column {
			columns = columns[:len(columns)-1]
		}
		columns = append(columns, t.Position.Column)
	}
	for i, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			open(t)
		default:
			if t.NextType() != token.MappingValueType {
				break
			}
			if open(t); len(t.Value) > maxKeyLength {
				return events.Invalidf("%s:%d: a key is over %d bytes: put a value that holds a colon in quotes", f.name, t.Position.Line, maxKeyLength)
			}
		}
		if len(columns)+brackets > maxDepth {
			return events.Invalidf("%s:%d: this is nested over %d deep, and no setting is: flatten it", f.name, t.Position.Line, maxDepth)
		}
		if i == maxTokens {
			return events.Invalidf("%s:%d: the file has over %d keys, values and marks: shorten it", f.name, t.Position.Line, maxTokens)
		}
	}
	return nil
}
