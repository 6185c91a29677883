package store

import (
	"context"
	"errors"
	"os"

	"github.com/cockroachdb/pebble/v2"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections/internal/packed"
)

// remote is the part of a [DB] that prefers a [Server].
type remote struct {
	// fetch and open run under the context that was given to [Dial].
	fetch func(question) ([]byte, error)
	open  func() (*DB, error)
	// own is opened when a server first fails to answer, and serves every query from then on.
	own *DB
}

// Dial is [Open] for a process that would rather ask a [Server] of the namespace. Either way, an answer
// covers every commit that was acknowledged before the call. dir is opened only if no server answers.
// A rebuild is likewise a server's, if there is one.
func Dial(ctx context.Context, dir string, log *stream.Store, opts Options) (*DB, error) {
	p := &DB{log: log, remote: &remote{
		fetch: func(q question) ([]byte, error) { return fetch(ctx, log, "", q) },
		open:  func() (*DB, error) { return Open(ctx, dir, log, opts) },
	}}
	if opts.Rebuild {
		if _, done := relay[bool](p, question{Topic: askRebuild}); !done {
			return Open(ctx, dir, log, opts)
		}
	}
	return p, nil
}

func (r *remote) local() (_ *DB, err error) {
	if r.own == nil {
		r.own, err = r.open()
	}
	return r.own, err
}

func (r *remote) close() error {
	r.fetch = func(question) ([]byte, error) { return nil, pebble.ErrClosed }
	r.open = func() (*DB, error) { return nil, pebble.ErrClosed }
	if r.own == nil {
		return nil
	}
	return r.own.Close()
}

// relay reports whether a server answered. Why one did not is of no use to the
// asker, whose own projections give the answer or meet the same fault.
func relay[T any](p *DB, q question) (answer T, ok bool) {
	if p.remote == nil || p.remote.own != nil {
		return answer, false
	}
	data, err := p.remote.fetch(q)
	return answer, err == nil && packed.Unmarshal(data, &answer) == nil
}

// askAny is [ask] for a query that a server can answer too.
func askAny[T any](p *DB, q question, query func(*pebble.DB) (T, error)) (T, error) {
	if answer, ok := relay[T](p, q); ok {
		return answer, nil
	}
	return ask(p, query)
}

// rebuiltInPlace reports whether a server holds the directory at path, and has made it afresh.
func rebuiltInPlace(ctx context.Context, path string, log *stream.Store) bool {
	holder, _ := os.ReadFile(path + ".lock") // the name of a server that has ended finds nobody
	if len(holder) == 0 {
		return false
	}
	_, err := fetch(ctx, log, stream.Projector(holder), question{Topic: askRebuild})
	return err == nil
}

func fetch(ctx context.Context, log *stream.Store, from stream.Projector, q question) ([]byte, error) {
	var whole []byte
	last := reply{Server: from}
	for next := (request{Version: version, Question: q}); !last.Last; next = (request{Version: version, Ticket: last.Ticket, Offset: len(whole)}) {
		data, err := msgpack.Marshal(next)
		if err == nil {
			data, err = log.Query(ctx, last.Server, data, silentAfter)
		}
		last = (reply{})
		if err == nil {
			err = msgpack.Unmarshal(data, &last)
		}
		if err != nil {
			return nil, err
		}
		if last.Declined != "" || last.Server == "" {
			return nil, errors.New(last.Declined)
		}
		whole = append(whole, last.Piece...)
	}
	return whole, nil
}
