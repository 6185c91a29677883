// Package witness keeps a second record of what the embedded server has acknowledged.
//
// A hash chain cannot show that its end is gone, and a log that has lost its end looks like one
// whose runner crashed, so its last effects would be repeated. Each process therefore notes every
// acknowledgement in a journal before it acts on it. The journal is not synced. It is written after
// the server's own sync, so after any crash it may lag behind the streams, but is never ahead of
// them. Whatever it has and they lack is a loss. It holds names and numbers, and no content.
package witness

import (
	"maps"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// Kind says what an [Entry] records.
type Kind string

// The kinds of entry.
const (
	// Stored says that a stream has reached Seq.
	Stored Kind = "stored"
	// Head is Stored for a subject whose newest message is never removed: a log or a register.
	Head Kind = "head"
	// Sent is Stored for a command or a timer, which must stay in the inbox until it is Settled.
	Sent Kind = "sent"
	// Settled says that a log has recorded a command, or that a command or a timer was removed on purpose.
	Settled Kind = "settled"
	// Lost takes back the Head with this Seq, once its loss has been reported.
	Lost Kind = "lost"
	// Removed says that up to Seq of a stream's messages are known to be gone from its files.
	Removed Kind = "removed"
)

// Entry is one fact. Noting one twice changes nothing.
type Entry struct {
	Kind    Kind
	Stream  string
	Seq     uint64
	Subject string
	Command events.CommandID
	Verb    events.Verb
}

// Of returns the entry for a stored message.
func Of(stream string, seq uint64, subject string, data []byte) Entry {
	entry := Entry{Kind: Stored, Stream: stream, Seq: seq, Subject: subject}
	switch class := entry.Class(); {
	case HasHead(subject):
		entry.Kind = Head
	case class == "in" || class == "cancel" || class == "timer":
		entry.Command, entry.Verb = events.CommandOf(data)
		if entry.Command != "" {
			entry.Kind = Sent
		}
	default:
		entry.Subject = ""
	}
	return entry
}

// HasHead reports whether a subject is a log's or a register's.
func HasHead(subject string) bool {
	class := Entry{Subject: subject}.Class()
	return class == "log" || class == "state"
}

// RemovalOf returns the entry that ends the wait for a session's command.
func RemovalOf(session Session, command events.CommandID) Entry {
	return Entry{Kind: Settled, Subject: "spool.in." + string(session.Namespace) + ".*." + string(session.ID), Command: command}
}

// Class returns the second token of the subject, such as "log".
func (e Entry) Class() string {
	class, _, _ := strings.Cut(strings.TrimPrefix(e.Subject, "spool."), ".")
	return class
}

// Session is a session of any namespace.
type Session struct {
	Namespace events.Namespace `json:"namespace"`
	ID        events.SessionID `json:"session"`
}

// Session returns the session of a commit, a command or a timer. For any other entry it is zero.
func (e Entry) Session() Session {
	tokens := strings.Split(e.Subject, ".")
	switch {
	case len(tokens) < 5 || e.Class() == "state":
		return Session{}
	case e.Class() == "log":
		return Session{events.Namespace(tokens[3]), events.SessionID(tokens[4])}
	default:
		return Session{events.Namespace(tokens[2]), events.SessionID(tokens[4])}
	}
}

// CommandKey identifies a command, wherever in the inbox it is.
type CommandKey struct {
	Session Session
	Command events.CommandID
}

// Summary is what a series of entries adds up to.
type Summary struct {
	// Last and Removed are by stream, and Heads is by subject.
	Last, Removed map[string]uint64
	Heads         map[string]Entry
	Waiting       map[CommandKey]Entry
}

// NewSummary returns the summary of no entries.
func NewSummary() Summary {
	return Summary{Last: map[string]uint64{}, Removed: map[string]uint64{}, Heads: map[string]Entry{}, Waiting: map[CommandKey]Entry{}}
}

// Add takes in an entry. Those of different processes may come out of order.
func (s Summary) Add(e Entry) {
	switch e.Kind {
	case Removed:
		s.Removed[e.Stream] = max(s.Removed[e.Stream], e.Seq)
		return
	case Settled:
		delete(s.Waiting, CommandKey{e.Session(), e.Command})
		return
	case Lost:
		if s.Heads[e.Subject].Seq == e.Seq {
			delete(s.Heads, e.Subject)
		}
		return
	case Head:
		if e.Seq > s.Heads[e.Subject].Seq {
			s.Heads[e.Subject] = e
		}
	case Sent:
		s.Waiting[CommandKey{e.Session(), e.Command}] = e
	case Stored:
	}
	s.Last[e.Stream] = max(s.Last[e.Stream], e.Seq)
}

// Entries returns the fewest entries that add up to the summary.
func (s Summary) Entries() []Entry {
	entries := slices.AppendSeq(slices.Collect(maps.Values(s.Heads)), maps.Values(s.Waiting))
	for stream, last := range s.Last {
		entries = append(entries, Entry{Kind: Stored, Stream: stream, Seq: last})
	}
	for stream, removed := range s.Removed {
		entries = append(entries, Entry{Kind: Removed, Stream: stream, Seq: removed})
	}
	return entries
}

// Missing returns the heads and the commands of s that a summary of the streams' files lacks.
func (s Summary) Missing(found Summary) (missing []Entry) {
	for subject, head := range s.Heads {
		if found.Heads[subject].Seq < head.Seq {
			missing = append(missing, head)
		}
	}
	for key, sent := range s.Waiting {
		if _, there := found.Waiting[key]; !there {
			missing = append(missing, sent)
		}
	}
	return missing
}

// Suspicion is what an inspection of the files gives reason to look into.
type Suspicion struct {
	// Missing is as [Summary.Missing] returns it. A command in it may have been recorded after all.
	Missing []Entry
	// Gaps says that messages may be gone from the middle of the logs, or from the blobs.
	Gaps bool
	// Unwitnessed has, for each stream that lost messages of which the journal knows nothing, the last of those.
	Unwitnessed map[string]uint64
}
