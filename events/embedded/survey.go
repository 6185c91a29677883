package embedded

import (
	"errors"
	"io/fs"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/spool-runtime/spool/events/internal/blockfile"
	"github.com/spool-runtime/spool/events/internal/witness"
)

// streamContents is what one stream's files hold. Making it changes nothing.
type streamContents struct {
	blockfile.Stream
	// found has the newest message of each log and register, and every command, also those that have been removed.
	found   witness.Summary
	removed map[uint64]bool
	// messages counts the records of messages, and newest is the last of them. lastHole is the last sequence before it that has none.
	messages, newest, lastHole uint64
	// last is the highest sequence in the files, tombstones included, and acknowledged the highest that the server is known to have reached.
	last, acknowledged uint64

	// beingReplaced says that the journal and the copy of the configuration may be those of an earlier stream with this name.
	beingReplaced bool

	damaged []blockfile.Block
	// torn is the newest block if it ends in a write that was never acknowledged, and has no other fault.
	torn *blockfile.Block
}

// surveyAll reads every block of every stream.
func surveyAll(dir string, known witness.Summary) ([]*streamContents, error) {
	var all []*streamContents
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for _, stream := range listStreams(dir) {
		s := &streamContents{
			Stream: stream, found: witness.NewSummary(), removed: map[uint64]bool{},
			acknowledged: stream.IndexedLast(), beingReplaced: isBeingReplaced(dir, stream),
		}
		if !s.beingReplaced {
			s.acknowledged = max(s.acknowledged, known.Last[stream.Name()])
		}
		all = append(all, s)
		group.Go(s.read)
	}
	return all, group.Wait()
}

func (s *streamContents) read() error {
	blocks, err := s.Blocks()
	if err != nil {
		return err
	}
	for i, block := range blocks {
		contents, err := block.Read()
		if errors.Is(err, fs.ErrNotExist) { // a running server has removed it
			continue
		} else if err != nil {
			return err
		}
		for _, record := range contents.Records {
			s.add(record)
		}
		if len(contents.Damage) == 0 {
			continue
		}
		tail, looksTorn := contents.TornWrite()
		unwitnessedTail := i == len(blocks)-1 && tail.To > 0 && s.last >= s.acknowledged
		if unwitnessedTail && looksTorn && len(contents.Damage) == 1 {
			s.torn = &block
			continue
		}
		if unwitnessedTail && !looksTorn && contents.EndsInMessage() {
			s.acknowledged = s.last + 1
		}
		s.damaged = append(s.damaged, block)
	}
	return nil
}

func (s *streamContents) add(record blockfile.Record) {
	s.last = max(s.last, record.Seq)
	if record.Tombstone {
		if s.Name() == inboxStream {
			s.removed[record.Seq] = true
		}
		return
	}
	if record.Seq > s.newest+1 {
		s.lastHole = record.Seq - 1
	}
	s.messages, s.newest = s.messages+1, max(s.newest, record.Seq)
	if record.Message() {
		s.found.Add(witness.Of(s.Name(), record.Seq, string(record.Subject), record.Data))
	}
}

// end returns the sequence that the stream had reached.
func (s *streamContents) end() uint64 { return max(s.last, s.acknowledged) }

// cutShort reports whether the stream's newest messages are gone.
func (s *streamContents) cutShort() bool { return s.last < s.acknowledged }

// holes counts the messages that are gone from the files, for whatever reason.
func (s *streamContents) holes() uint64 { return s.end() - min(s.messages, s.end()) }

// hasNewHoles reports whether more messages are gone than were erased. Only logs and blobs lose none otherwise.
func (s *streamContents) hasNewHoles(known witness.Summary) bool {
	return (s.isLog() || s.Name() == blobStream) && s.holes() > known.Removed[s.Name()]
}

// lacksConfig reports whether the stream's configuration is missing or damaged.
func (s *streamContents) lacksConfig() bool { return !s.beingReplaced && s.Config() == nil }

func (s *streamContents) isLog() bool { return strings.HasPrefix(s.Name(), logPrefix) }

// foundIn adds up what the streams' files hold.
func foundIn(surveys []*streamContents) witness.Summary {
	found := witness.NewSummary()
	for _, s := range surveys {
		for _, entry := range s.found.Entries() {
			found.Add(entry)
		}
	}
	return found
}
