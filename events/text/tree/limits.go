package tree

import (
	"slices"

	"github.com/goccy/go-yaml/token"

	"github.com/spool-runtime/spool/events/text"
)

// Limits bound a YAML text. They are checked before it is parsed, because the parser's memory is quadratic in the depth.
// A limit of 0 does not apply, but each text needs one of Tokens and Entries.
type Limits struct {
	// Tokens counts keys, values and marks. Entries counts keys, items and levels.
	Tokens, Entries int
	Depth           int
	// KeyLength is in bytes.
	KeyLength int
}

func exceeds(n, limit int) bool { return limit > 0 && n > limit }

// entryMarks are the tokens that start a key, an item or a level.
var entryMarks = []token.Type{
	token.SequenceStartType, token.MappingStartType, token.SequenceEntryType, token.CollectEntryType,
	token.MappingKeyType, token.MappingValueType, token.AnchorType, token.TagType,
}

func (l Limits) check(tokens token.Tokens) error {
	// columns has the indentation of each open block, and brackets counts the open [ and {.
	var columns []int
	brackets, entries := 0, 0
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
			if exceeds(len(t.Value), l.KeyLength) {
				return text.Errorf(t.Position.Line, "a key is over %d bytes: put a value that holds a colon in quotes", l.KeyLength)
			}
		}
		if slices.Contains(entryMarks, t.Type) {
			entries++
		}
		switch {
		case exceeds(len(columns)+brackets, l.Depth):
			return text.Errorf(t.Position.Line, "this is nested over %d deep, and no setting is: flatten it", l.Depth)
		case exceeds(i+1, l.Tokens):
			return text.Errorf(t.Position.Line, "the file has over %d keys, values and marks: shorten it", l.Tokens)
		case exceeds(entries, l.Entries):
			return text.Errorf(t.Position.Line, "there are over %d keys, items and levels: simplify it", l.Entries)
		}
	}
	return nil
}
