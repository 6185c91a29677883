// Package stream keeps Spool's logs, inbox and blobs on JetStream. It works the
// same on an embedded server, a single external one and a cluster.
//
// Every method retries through leader changes and reconnects, so callers see
// only results, real conflicts and lasting faults. It links no server.
package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/spool-runtime/spool/events"
)

const (
	defaultShards = 4
	maxShards     = 16
	maxReplicas   = 5

	// The layout of a store is fixed in the blob stream's metadata when it is created.
	metaID     = "spool.store"
	metaShards = "spool.shards"
)

// Options configure [Open].
type Options struct {
	// Namespace defaults to [events.DefaultNamespace].
	Namespace events.Namespace
	// Shards is the number of log streams of a new store: 1 to 16, default 4.
	Shards int
	// Replicas is for a new store: by default 3 on a cluster, else 1.
	Replicas int
	// Logger is told of faults that last. The default is silent.
	Logger *slog.Logger
}

// Store is one namespace's view of the streams. It is safe for concurrent use.
type Store struct {
	*link
	js        jetstream.JetStream
	namespace events.Namespace
	id        string
	logs      []jetstream.Stream
	inbox     jetstream.Stream
	blobs     jetstream.Stream
	registers jetstream.Stream
	syncCheck syncCheck
	// local is nil for an external server.
	local localServer
}

// Open finds the streams, and creates them if they are not there. The caller
// still owns conn, and closes it after the store.
func Open(ctx context.Context, conn *nats.Conn, opts Options) (*Store, error) {
	opts.Namespace = cmp.Or(opts.Namespace, events.DefaultNamespace)
	opts.Shards = cmp.Or(opts.Shards, defaultShards)
	if opts.Replicas == 0 {
		opts.Replicas = 1
		if conn.ConnectedClusterName() != "" {
			opts.Replicas = 3
		}
	}
	if err := opts.Namespace.Validate(); err != nil {
		return nil, err
	}
	if opts.Shards < 1 || opts.Shards > maxShards || opts.Replicas < 1 || opts.Replicas > maxReplicas {
		return nil, events.Invalidf("a store has 1 to %d shards and 1 to %d replicas, not %d and %d", maxShards, maxReplicas, opts.Shards, opts.Replicas)
	}
	if opts.Replicas > 1 && conn.IsConnected() && conn.ConnectedClusterName() == "" {
		return nil, events.Invalidf("%d replicas need a NATS cluster: connect to one, or leave the number of replicas out", opts.Replicas)
	}
	if limit := conn.MaxPayload(); limit > 0 && limit < minPayload {
		return nil, fmt.Errorf("the NATS server's max_payload is %d bytes: raise it to 1MB, the default", limit)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	local, _ := conn.Opts.InProcessServer.(localServer)
	if local != nil && opts.Logger != nil {
		local.ReportTo(opts.Logger)
	}
	s := &Store{
		link: watch(conn, cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))),
		js:   guarded{refusable{js}, local}, local: local, namespace: opts.Namespace,
	}
	if err := s.retry(ctx, patience, func(ctx context.Context) error { return s.attach(ctx, opts) }); err != nil {
		s.Close()
		return nil, fmt.Errorf("open the streams: %w", err)
	}
	return s, nil
}

// ID tells this store from any other, and from an earlier one on the same server.
func (s *Store) ID() string { return s.id }

// Shards returns the number of log streams.
func (s *Store) Shards() int { return len(s.logs) }

// Namespace returns the namespace that the store reads and writes.
func (s *Store) Namespace() events.Namespace { return s.namespace }

// attach may race with other processes and be cut short at any point. The blob
// stream comes first and settles the layout. The inbox comes last, so that any
// stream missing beside it is a loss to report and never a gap to fill.
func (s *Store) attach(ctx context.Context, opts Options) error {
	var err error
	s.inbox, err = s.js.Stream(ctx, inboxStream)
	complete := err == nil
	if !complete && !errors.Is(err, jetstream.ErrStreamNotFound) {
		if enabled, _ := s.conn.ConnectedServerJetStream(); errors.Is(err, nats.ErrNoResponders) && !enabled && s.conn.IsConnected() {
			return permanentError{errors.New("the NATS server has no JetStream: start it with -js")}
		}
		return err
	}
	find := s.ensure
	if complete {
		find = s.require
	}

	blobs := streamConfig(blobStream, opts.Replicas, blobPrefix+">")
	blobs.Metadata = map[string]string{metaID: events.NewID[string](), metaShards: strconv.Itoa(opts.Shards)}
	if s.blobs, err = find(ctx, blobs); err != nil {
		return err
	}
	layout := s.blobs.CachedInfo().Config
	s.id = layout.Metadata[metaID]
	shards, _ := strconv.Atoi(layout.Metadata[metaShards])
	if s.id == "" || shards < 1 || shards > maxShards {
		return permanentError{fmt.Errorf("stream %s was not made by Spool: use another account or server", blobStream)}
	}

	s.logs = make([]jetstream.Stream, shards)
	var all errgroup.Group
	for n := range s.logs {
		log := streamConfig(logStream(n), layout.Replicas, logSubjects(n, shards)...)
		// On an external server, only a delete overwrites what is erased.
		log.DenyDelete = s.local != nil
		all.Go(func() (err error) { s.logs[n], err = find(ctx, log); return err })
	}
	registers := streamConfig(registerStream, layout.Replicas, registerPrefix+">")
	registers.MaxMsgsPerSubject = 1
	all.Go(func() (err error) { s.registers, err = s.ensure(ctx, registers); return err })
	if err := all.Wait(); err != nil {
		return err
	}
	if !complete {
		s.inbox, err = s.createInbox(ctx, layout.Replicas)
	}
	return err
}

func (s *Store) require(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	found, err := s.js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = permanentError{fmt.Errorf("%w: stream %s is missing; restore it from a backup", events.ErrCorrupt, config.Name)}
	}
	return found, err
}

func (s *Store) ensure(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	found, err := s.js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if s.forbidden(ctx, "$JS.API.STREAM.CREATE."+config.Name) {
			return nil, permanentError{fmt.Errorf("%w create stream %s: run `spool init` with the admin's", ErrDenied, config.Name)}
		}
		found, err = s.js.CreateStream(ctx, config)
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		found, err = s.js.Stream(ctx, config.Name)
	}
	return found, err
}

// streamConfig leaves direct gets off: a follower's answer can be stale.
func streamConfig(name string, replicas int, subjects ...string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: name, Subjects: subjects, Replicas: replicas,
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew,
	}
}
