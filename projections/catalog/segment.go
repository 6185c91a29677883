package catalog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/spool-runtime/spool/events"
)

// segment is the rows of one blob, and the prefix of their keys:
//
//	PREFIX l        the words in each record, as 16 bits
//	PREFIX r N      record N
//	PREFIX w WORD   the records that have the word: for each, as varints, the step from the one before and the count
type segment string

const (
	segmentMark = "s"
	segmentHash = 16
)

func segmentOf(blob events.Hash) segment { return segment(segmentMark + string(blob[:segmentHash])) }

func (s segment) lengthsKey() []byte         { return []byte(s + "l") }
func (s segment) wordKey(word string) []byte { return append([]byte(s+"w"), word...) }
func (s segment) end() []byte                { return []byte(s + "\xff") }

func (s segment) recordKey(n int) []byte {
	return binary.BigEndian.AppendUint32([]byte(s+"r"), uint32(n))
}

// postings is a word's row in the making. The latest record is added once its count is known.
type postings struct {
	row                    []byte
	written, latest, count int
}

func (p *postings) settle() {
	p.row = binary.AppendUvarint(binary.AppendUvarint(p.row, uint64(p.latest-p.written)), uint64(p.count))
	p.written, p.count = p.latest, 0
}

// write indexes a blob in one batch, so that a segment is there whole or not at all.
func (s segment) write(db *pebble.DB, blob []byte) error {
	batch := db.NewBatch()
	defer batch.Close()
	words := map[string]*postings{}
	var lengths []byte
	var cut cutter
	n := 0
	for line := range bytes.Lines(blob) {
		record, length := bytes.TrimSpace(line), 0
		for text := range values(record) {
			cut.each(text, func(word []byte, _ int) {
				p := words[string(word)]
				if p == nil {
					p = &postings{latest: n}
					words[string(word)] = p
				} else if p.latest != n {
					p.settle()
					p.latest = n
				}
				p.count++
				length++
			})
		}
		if err := batch.Set(s.recordKey(n), record, nil); err != nil {
			return err
		}
		lengths = binary.LittleEndian.AppendUint16(lengths, uint16(min(length, math.MaxUint16)))
		n++
	}
	for _, word := range slices.Sorted(maps.Keys(words)) {
		words[word].settle()
		if err := batch.Set(s.wordKey(word), words[word].row, nil); err != nil {
			return err
		}
	}
	if err := batch.Set(s.lengthsKey(), lengths, nil); err != nil {
		return err
	}
	return batch.Commit(pebble.NoSync)
}

// dropOthers has the batch delete every segment that is not needed, also those that a crash left behind.
func dropOthers(db *pebble.DB, batch *pebble.Batch, needed map[segment]bool) error {
	rows, err := db.NewIter(&pebble.IterOptions{LowerBound: []byte(segmentMark)})
	if err != nil {
		return err
	}
	for more := rows.First(); more && err == nil; {
		s := segment(rows.Key()[:len(segmentMark)+segmentHash])
		if !needed[s] {
			err = batch.DeleteRange([]byte(s), s.end(), nil)
		}
		more = rows.SeekGE(s.end())
	}
	return errors.Join(err, rows.Close())
}
