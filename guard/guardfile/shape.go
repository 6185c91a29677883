package guardfile

import (
	"github.com/goccy/go-yaml/token"
)

// The parser's time and memory grow with the product of these, so they are checked before it runs.
const (
	maxTokens    = 16 << 10
	maxDepth     = 16
	maxKeyLength = 256
)

func (s Source) checkShape(tokens token.Tokens) error {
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
			open(t)
			if len(t.Value) > maxKeyLength {
				return s.errorAt(t.Position.Line, "a key is over %d bytes: put a value that holds a colon in quotes", maxKeyLength)
			}
		}
		if len(columns)+brackets > maxDepth {
			return s.errorAt(t.Position.Line, "this is nested over %d deep, and no setting is: flatten it", maxDepth)
		}
		if i == maxTokens {
			return s.errorAt(t.Position.Line, "the file has over %d keys, values and marks: shorten it", maxTokens)
		}
	}
	return nil
}
