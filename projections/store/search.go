package store

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/cockroachdb/pebble/v2"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

const (
	maxQuery = 1000
	// A snippet has this many bytes before its match, and after it.
	snippetBefore, snippetAfter = 40, 120
)

// Match is a message that holds the text searched for.
type Match struct {
	Session events.SessionID `json:"session"`
	Seq     uint64           `json:"seq"`
	Role    projections.Role `json:"role"`
	Turn    int              `json:"turn,omitempty"`
	Snippet string           `json:"snippet"`
}

// Search returns up to limit messages that hold text, in any letter case: the
// newest session first, and within it in order. It reads prompts, replies,
// arguments and results. What a fork inherits is found in its source.
func (p *DB) Search(text string, limit int) ([]Match, error) {
	if strings.TrimSpace(text) == "" || len(text) > maxQuery || !utf8.ValidString(text) {
		return nil, events.Invalidf("the text to search for must be 1 to %d bytes of UTF-8, and not blank", maxQuery)
	}
	if matches, ok := relay[[]Match](p, question{Topic: askSearch, Text: text, Limit: limit}); ok {
		return matches, nil
	}
	pattern := regexp.MustCompile("(?i)" + regexp.QuoteMeta(text))
	sessions, err := p.Sessions()
	if err != nil {
		return nil, err
	}
	return ask(p, func(db *pebble.DB) ([]Match, error) {
		var matches []Match
		for _, s := range sessions {
			if len(matches) >= limit {
				break
			}
			rows, err := list[projections.Message](db, messages.key(s.Session))
			if err != nil {
				return nil, err
			}
			for _, m := range rows {
				if snippet := find(pattern, m); snippet != "" && len(matches) < limit {
					matches = append(matches, Match{Session: s.Session, Seq: m.Seq, Role: m.Role, Turn: m.Turn, Snippet: snippet})
				}
			}
		}
		return matches, nil
	})
}

func find(pattern *regexp.Regexp, m projections.Message) string {
	texts := []string{string(m.Content)}
	for _, b := range m.Blocks {
		texts = append(texts, string(b.Text), string(b.Arguments))
	}
	for _, text := range texts {
		if at := pattern.FindStringIndex(text); at != nil {
			return strings.ToValidUTF8(text[max(at[0]-snippetBefore, 0):min(at[1]+snippetAfter, len(text))], "")
		}
	}
	return ""
}
