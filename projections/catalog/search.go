package catalog

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// MaxHits bounds the records that one search gives.
const MaxHits = 1000

// The usual parameters of BM25.
const k1, b = 1.2, 0.75

// part is what a search has read of one segment.
type part struct {
	segment
	of      *source
	lengths []byte
	rows    map[string][]byte
}

func (p *part) records() int { return len(p.lengths) / 2 }

func (p *part) length(n int) float64 { return float64(binary.LittleEndian.Uint16(p.lengths[2*n:])) }

// having yields the records that have a word, and how often.
func (p *part) having(word string) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		n := 0
		for row := p.rows[word]; len(row) > 0; {
			step, size := binary.Uvarint(row)
			count, more := binary.Uvarint(row[size:])
			if n, row = n+int(step), row[size+more:]; !yield(n, float64(count)) {
				return
			}
		}
	}
}

// corpus is an index, as far as the words of one query go.
type corpus struct {
	parts          []*part
	records, words float64
	holders        map[string]float64
}

func (c *corpus) read(db *pebble.DB, src *source, seg segment, q query) (err error) {
	p := &part{segment: seg, of: src, rows: map[string][]byte{}}
	if p.lengths, err = get(db, seg.lengthsKey()); err != nil {
		return err
	} else if p.lengths == nil {
		return spoilt(errors.New("some records are missing"))
	}
	c.parts, c.records = append(c.parts, p), c.records+float64(p.records())
	for n := range p.records() {
		c.words += p.length(n)
	}
	for _, word := range slices.Concat(q...) {
		if _, done := p.rows[word]; done {
			continue
		}
		if p.rows[word], err = get(db, seg.wordKey(word)); err != nil {
			return err
		}
		holders := 0
		for range p.having(word) {
			holders++
		}
		c.holders[word] += float64(holders)
	}
	return nil
}

// tally is a record's score so far, and that of the term in hand with the number of its words that were found.
type tally struct {
	score, term float64
	found       int
}

// score fills in a tally for each record of a part.
func (c *corpus) score(p *part, q query, all []tally) {
	average := c.words / c.records
	for _, term := range q {
		for _, word := range term {
			rarity := math.Log(1 + (c.records-c.holders[word]+0.5)/(c.holders[word]+0.5))
			for n, count := range p.having(word) {
				all[n].term += rarity * count * (k1 + 1) / (count + k1*(1-b+b*p.length(n)/average))
				all[n].found++
			}
		}
		for n := range all {
			if t := &all[n]; t.found == len(term) {
				*t = tally{score: t.score + t.term}
			} else {
				t.term, t.found = 0, 0
			}
		}
	}
}

type match struct {
	in    *part
	n     int
	score float64
}

// search ranks by BM25. Records with the same score keep their order.
func search(db *pebble.DB, sources []source, q query, limit int) ([]projections.Hit, error) {
	c := corpus{holders: map[string]float64{}}
	for i := range sources {
		for _, name := range sources[i].Holding.Blobs {
			if err := c.read(db, &sources[i], segmentOf(name), q); err != nil {
				return nil, err
			}
		}
	}
	var best []match
	var all []tally
	for _, p := range c.parts {
		all = append(all[:0], make([]tally, p.records())...)
		c.score(p, q, all)
		for n, t := range all {
			if t.score > 0 && (len(best) < limit || t.score > best[limit-1].score) {
				at := slices.IndexFunc(best, func(m match) bool { return m.score < t.score })
				if at < 0 {
					at = len(best)
				}
				best = slices.Insert(best[:min(len(best), limit-1)], at, match{p, n, t.score})
			}
		}
	}
	hits := make([]projections.Hit, len(best))
	for i, m := range best {
		record, err := get(db, m.in.recordKey(m.n))
		if err != nil {
			return nil, err
		}
		hits[i] = projections.Hit{Score: math.Round(m.score*1e4) / 1e4, Record: events.JSON(record), Excerpt: q.excerpt(record), Provenance: m.in.of.Holding.Provenance}
		hits[i].Provenance.Time = hits[i].Provenance.Time.UTC()
	}
	return hits, nil
}
