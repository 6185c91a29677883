package embedded

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/internal/witness"
	"github.com/spool-runtime/spool/events/stream"
)

// inspection compares the streams' files with the journal. It has two halves. Before the server starts, it
// keeps damaged files aside and leaves the server nothing to cut. Before any client connects, it closes the logs
// that have lost something. The journal changes last, so one that is cut short is done again at the next start.
type inspection struct {
	dir       string
	journal   *witness.Journal
	known     witness.Summary
	surveys   []*streamContents
	suspicion witness.Suspicion
	incident  Incident
}

// inspect is the first half.
func inspect(dir string, journal *witness.Journal) (*inspection, error) {
	known, err := journal.Read()
	if err != nil {
		return nil, err
	}
	in := &inspection{dir: dir, journal: journal, known: known, suspicion: witness.Suspicion{Unwitnessed: map[string]uint64{}}}
	if in.surveys, err = surveyAll(dir, known); err != nil {
		return nil, err
	}
	for _, s := range in.surveys {
		if err := in.repair(s); err != nil {
			return nil, fmt.Errorf("repair stream %s: %w", s.Name(), err)
		}
	}
	for _, entry := range in.missing() {
		in.judgeMissing(entry)
	}
	return in, nil
}

// missing returns what the journal has and the files lack. During an upgrade of
// the inbox it leaves out commands and timers, which stay in the journal for a later inspection.
func (in *inspection) missing() []witness.Entry {
	upgrading := slices.ContainsFunc(in.surveys, func(s *streamContents) bool { return s.beingReplaced })
	return slices.DeleteFunc(in.known.Missing(foundIn(in.surveys)), func(e witness.Entry) bool { return upgrading && e.Kind == witness.Sent })
}

func (in *inspection) repair(s *streamContents) error {
	if err := in.restoreConfig(s); err != nil {
		return err
	}
	for _, block := range s.damaged {
		if err := keepAside(in.dir, block); err != nil {
			return err
		}
	}
	// An inspection that was cut short, or a host that met damage while it ran, may have kept blocks too.
	kept, err := streamIn(pendingDir(in.dir), s.Name()).Blocks()
	if err != nil {
		return err
	}
	for _, block := range kept {
		in.incident.Findings = append(in.incident.Findings, fmt.Sprintf("block %d of %s was damaged", block.Number, s.Name()))
	}
	if s.cutShort() {
		in.incident.Findings = append(in.incident.Findings, fmt.Sprintf("%s ended at message %d of %d", s.Name(), s.last, s.acknowledged))
	}
	harmed := len(kept) > 0 || s.cutShort()
	if harmed {
		in.judgeHarm(s)
	}
	in.suspicion.Gaps = in.suspicion.Gaps || s.hasNewHoles(in.known) || harmed && s.isLog()
	// The state of the inbox's consumers has no checksum, so it is never trusted here.
	if harmed || s.hasNewHoles(in.known) || s.torn != nil || s.Name() == inboxStream {
		if err := s.DropDerived(); err != nil {
			return err
		}
	}
	if s.torn != nil {
		return dropDamage(*s.torn)
	}
	// Running processes hold positions, so a lost message's must not be given to another.
	if harmed && s.newest < s.end() {
		return s.Reserve(s.end())
	}
	return nil
}

// restoreConfig replaces a damaged configuration, with which the server would pass over the whole stream.
func (in *inspection) restoreConfig(s *streamContents) error {
	config := streamIn(configsDir(in.dir), s.Name()).Config()
	if !s.lacksConfig() || config == nil {
		return nil
	}
	in.incident.Findings = append(in.incident.Findings, fmt.Sprintf("the configuration of %s was damaged, and is restored from its copy", s.Name()))
	return s.SetConfig(config)
}

// judgeHarm notes the losses of a stream that cannot be traced to a session.
func (in *inspection) judgeHarm(s *streamContents) {
	lastLost := s.lastHole
	if s.newest < s.end() {
		lastLost = s.end()
	}
	switch {
	case s.Name() == auditStream:
		in.lose("relayed events may be gone from %s: `spool audit relay --again` publishes them again", s.Name())
	case lastLost <= in.known.Last[s.Name()] || s.Name() == blobStream:
	case s.isLog():
		in.suspicion.Unwitnessed[s.Name()] = lastLost
		in.lose("commits of unknown sessions are gone from %s, so a session that had ended may be missing, or lack its last runs", s.Name())
	default:
		in.lose("unknown messages may be gone from %s", s.Name())
	}
}

func (in *inspection) judgeMissing(entry witness.Entry) {
	switch session := entry.Session(); entry.Class() {
	case "state":
		in.lose("register %s has lost its latest value: check the budget, the sources and the durable tails", strings.TrimPrefix(entry.Subject, "spool.state."))
	case "timer":
		// A timer also leaves the inbox when it fires, or with its session.
		if slices.ContainsFunc(in.incident.Findings, func(finding string) bool { return strings.Contains(finding, inboxStream) }) {
			in.lose("a timer of session %s in namespace %s may be gone: `spool source pull` starts a source's schedule again", session.ID, session.Namespace)
		}
	default:
		in.suspicion.Missing = append(in.suspicion.Missing, entry)
	}
}

func (in *inspection) lose(format string, args ...any) {
	in.incident.Losses = append(in.incident.Losses, fmt.Sprintf(format, args...))
}

// conclude is the second half. connect is called only if there is something to look into. It returns nil if all was well.
func (in *inspection) conclude(ctx context.Context, connect func() (*nats.Conn, error)) (*Incident, error) {
	if in.suspicion.Gaps || len(in.suspicion.Missing) > 0 {
		conn, err := connect()
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		for _, namespace := range in.namespaces() {
			if err := in.mark(ctx, conn, namespace); err != nil {
				return nil, fmt.Errorf("mark the damaged sessions of namespace %s: %w", namespace, err)
			}
		}
	}
	var incident *Incident
	if len(in.incident.Findings)+len(in.incident.Sessions)+len(in.incident.Losses) > 0 {
		incident = &in.incident
		if err := incident.file(in.dir); err != nil {
			return nil, err
		}
	}
	// On a full disk these fail, and the store must still open so that it can be emptied.
	_ = os.RemoveAll(pendingDir(in.dir))
	_ = in.journal.Append(in.updates()...)
	return incident, nil
}

func (in *inspection) namespaces() []events.Namespace {
	var all []events.Namespace
	for _, entry := range slices.Concat(in.known.Entries(), foundIn(in.surveys).Entries()) {
		if namespace := entry.Session().Namespace; !slices.Contains(all, namespace) && namespace.Validate() == nil {
			all = append(all, namespace)
		}
	}
	return all
}

func (in *inspection) mark(ctx context.Context, conn *nats.Conn, namespace events.Namespace) error {
	store, err := stream.Open(ctx, conn, stream.Options{Namespace: namespace})
	if err != nil {
		return err
	}
	defer store.Close()
	marked, err := store.MarkLosses(ctx, in.suspicion)
	for _, id := range marked {
		in.incident.Sessions = append(in.incident.Sessions, Session{Namespace: namespace, ID: id})
	}
	return err
}

// updates returns the entries that make the journal agree with the files.
func (in *inspection) updates() (entries []witness.Entry) {
	for _, entry := range in.missing() {
		if entry.Kind == witness.Head {
			entry.Kind = witness.Lost
		} else {
			entry.Kind = witness.Settled
		}
		entries = append(entries, entry)
	}
	for _, s := range in.surveys {
		for subject, head := range s.found.Heads {
			if head != in.known.Heads[subject] {
				entries = append(entries, head)
			}
		}
		for _, command := range s.found.Waiting {
			if s.removed[command.Seq] {
				command.Kind = witness.Settled
			} else if command.Seq <= in.known.Last[s.Name()] {
				continue
			}
			entries = append(entries, command)
		}
		entries = append(entries,
			witness.Entry{Kind: witness.Stored, Stream: s.Name(), Seq: s.end()},
			witness.Entry{Kind: witness.Removed, Stream: s.Name(), Seq: s.holes()})
	}
	return entries
}
