package projections

import (
	"cmp"
	"slices"

	"github.com/spool-runtime/spool/events"
)

// Familiarity says what a model knows of a file's content.
type Familiarity int

// The degrees of familiarity.
const (
	// Unread is a file that the model has never seen whole.
	Unread Familiarity = iota
	// Outdated is a file that somebody else has changed since the model saw it whole.
	Outdated
	// Known is content that the model has seen whole or has written, or that its own calls have made of such content.
	Known
)

// reading is a call's view of a file. One with no path is the output of a command, which can be a whole file.
type reading struct {
	events.FileRead
	// at is the receipt, numbered as [Message.Seq] is.
	at uint64
}

// noteReading keeps what a receipt has shown the model.
func (l *Ledger) noteReading(receipt events.ToolFinished, at uint64) {
	switch {
	case receipt.Read != nil:
		l.readings = append(l.readings, reading{*receipt.Read, at})
	case receipt.Tool == "shell":
		l.readings = append(l.readings, reading{events.FileRead{Hash: events.Sum([]byte(receipt.Output))}, at})
	}
}

// Familiarity says what the model knew of a file with this content when it made its latest reply.
func (l *Ledger) Familiarity(s *State, path events.Path, content events.Hash) Familiarity {
	k := l.knowledge(s)
	if k.knows(path, content) {
		return Known
	}
	if _, found := k.files[path]; found {
		return Outdated
	}
	return Unread
}

// knowledge replays the readings and the changes that the conversation still has.
func (l *Ledger) knowledge(s *State) *knowledge {
	k := &knowledge{files: map[events.Path]reading{}, anywhere: map[events.Hash]bool{}, printed: map[events.Hash]uint64{}, parts: map[fileVersion][]events.FileRead{}}
	// The model has made its reply before it could see the results of that reply's calls.
	readings := slices.DeleteFunc(slices.Clone(l.readings), func(r reading) bool { return r.at > s.Reply.At || !s.Stands(r.at) })
	readUntil := func(at uint64) {
		for ; len(readings) > 0 && readings[0].at <= at; readings = readings[1:] {
			k.read(readings[0])
		}
	}
	for _, c := range l.Checkpoints {
		if c.happened() && c.Rewind == nil && !c.adopted && s.Stands(c.ended) {
			readUntil(c.ended)
			k.change(c)
		}
	}
	readUntil(s.Reply.At)
	return k
}

type fileVersion struct {
	path events.Path
	hash events.Hash
}

// knowledge is what a model knows of the files at one point of its conversation.
type knowledge struct {
	// files has the last content that it knew at each path, and anywhere all that it has known at some path.
	files    map[events.Path]reading
	anywhere map[events.Hash]bool
	// printed says when a command last gave each output.
	printed map[events.Hash]uint64
	// parts has the pieces that it has read of each version of a file.
	parts map[fileVersion][]events.FileRead
}

func (k *knowledge) knows(path events.Path, content events.Hash) bool {
	last, found := k.files[path]
	if k.printed[content] > last.at {
		return true
	}
	if found {
		return last.Hash == content
	}
	return k.anywhere[content] || content == events.Sum(nil)
}

func (k *knowledge) learn(path events.Path, content events.Hash, at uint64) {
	k.files[path] = reading{events.FileRead{Path: path, Hash: content}, at}
	k.anywhere[content] = true
}

func (k *knowledge) read(r reading) {
	if r.Path == "" {
		k.printed[r.Hash] = r.at
		return
	}
	version := fileVersion{r.Path, r.Hash}
	k.parts[version] = append(k.parts[version], r.FileRead)
	if coverFile(k.parts[version]) {
		k.learn(r.Path, r.Hash, r.at)
		delete(k.parts, version)
	}
}

// coverFile reports whether reads of one version of a file have shown all of it between them.
func coverFile(parts []events.FileRead) bool {
	slices.SortFunc(parts, func(a, b events.FileRead) int { return cmp.Compare(a.Skipped, b.Skipped) })
	shown := 0
	for _, part := range parts {
		if part.Skipped > shown || part.Cut {
			continue
		}
		if part.StoppedAfter == 0 {
			return true
		}
		shown = max(shown, part.StoppedAfter)
	}
	return false
}

// change learns the results of one of the model's own calls, where those hold nothing that it has not seen.
func (k *knowledge) change(c Checkpoint) {
	unseen, removesUnseen := map[events.Hash]bool{}, false
	for _, change := range c.Changes {
		if change.Before.Kind == events.FileRegular && !k.knows(change.Path, change.Before.Hash) {
			unseen[change.Before.Hash] = true
			removesUnseen = removesUnseen || change.After.Kind != events.FileRegular
		}
	}
	for _, change := range c.Changes {
		if change.Doubt != "" || change.Unverified {
			continue
		}
		// A call that removes a file may have moved its content into any other.
		holdsUnseen := removesUnseen || unseen[change.Before.Hash] || unseen[change.After.Hash]
		if c.Tool == "write_file" || !holdsUnseen {
			k.learn(change.Path, change.After.Hash, c.ended)
		}
	}
}
