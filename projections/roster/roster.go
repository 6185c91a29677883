// Package roster finds a namespace's ingestion sources without reading every log.
//
// The list is a register, and only a hint: each source's log says what is true of
// it, its runner corrects its entry after every pull, and [Rebuild] makes the list again.
package roster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections/history"
)

const (
	// Register holds the list.
	Register stream.Register = "sources"
	// MaxSources keeps the list within one message.
	MaxSources = 500
)

// Roster has the index that each source's session fills.
type Roster map[events.SessionID]string

// Indexes returns the names of the indexes, sorted.
func (r Roster) Indexes() []string { return slices.Compact(slices.Sorted(maps.Values(r))) }

// With returns the list as [Set] would leave it.
func (r Roster) With(id events.SessionID, index string) (Roster, error) {
	next := Roster{}
	maps.Copy(next, r)
	next[id] = index
	if index == "" {
		delete(next, id)
	} else if len(next) > max(len(r), MaxSources) {
		return nil, events.Invalidf("a namespace can have %d sources: remove one with `spool source rm`", MaxSources)
	}
	return next, nil
}

// Load returns the list, at the cost of one request.
func Load(ctx context.Context, store *stream.Store) (Roster, error) {
	data, _, err := store.Load(ctx, Register)
	if err != nil {
		return nil, err
	}
	return decode(data)
}

func decode(data []byte) (Roster, error) {
	var list Roster
	if len(data) > 0 && json.Unmarshal(data, &list) != nil {
		return nil, errors.New("the list of sources is unreadable: run `spool rebuild`")
	}
	return list, nil
}

// Set enters a source or, with no index, strikes it off.
func Set(ctx context.Context, store *stream.Store, id events.SessionID, index string) error {
	for {
		data, version, err := store.Load(ctx, Register)
		if err != nil {
			return err
		}
		list, err := decode(data)
		if err != nil || list[id] == index {
			return err
		}
		next, err := list.With(id, index)
		if err != nil {
			return err
		}
		if err := swap(ctx, store, version, next); !errors.Is(err, stream.ErrConflict) {
			return err
		}
	}
}

// Merge enters the sources of another store's list, as its [Register] held it, whose logs have been brought here.
func Merge(ctx context.Context, store *stream.Store, data []byte, brought func(events.SessionID) bool) error {
	list, _ := decode(data) // an unreadable list has no hint to give
	for id, index := range list {
		if brought(id) {
			if err := Set(ctx, store, id, index); err != nil {
				return err
			}
		}
	}
	return nil
}

func swap(ctx context.Context, store *stream.Store, version stream.Position, list Roster) error {
	data, err := json.Marshal(list)
	if err == nil {
		_, err = store.Swap(ctx, Register, version, data)
	}
	return err
}

// Prune strikes off the sources that were erased, which no runner will visit again.
func Prune(ctx context.Context, store *stream.Store) error {
	list, err := Load(ctx, store)
	for id := range list {
		_, erased, err := Head(ctx, store, id)
		if erased {
			err = Set(ctx, store, id, "")
		}
		if err != nil && !errors.Is(err, events.ErrCorrupt) {
			return err
		}
	}
	return err
}

// Rebuild makes the list again from the logs.
func Rebuild(ctx context.Context, store *stream.Store) error {
	for {
		data, version, err := store.Load(ctx, Register)
		if err != nil {
			return err
		}
		found, err := scan(ctx, store)
		if err != nil {
			return err
		}
		if old, err := decode(data); err == nil && maps.Equal(old, found) {
			return nil
		}
		if err := swap(ctx, store, version, found); !errors.Is(err, stream.ErrConflict) {
			return err
		}
	}
}

func scan(ctx context.Context, store *stream.Store) (Roster, error) {
	found := Roster{}
	logs, err := store.Sources("")
	if err != nil {
		return nil, err
	}
	for _, log := range logs {
		end, err := log.End(ctx)
		if err != nil {
			return nil, err
		}
		err = log.Scan(ctx, 0, end, func(r stream.Record) error {
			for _, e := range r.Commit.Events {
				if declared, ok := e.Data.(events.SourceDeclared); ok {
					found[r.Session] = declared.Manifest.Index
				} else if e.Type() == events.TypeSourceRemoved || e.Type() == events.TypeSessionErased {
					delete(found, r.Session)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Head returns the hash of a session's newest commit, which is zero if there is none, and whether that erased it.
func Head(ctx context.Context, store *stream.Store, id events.SessionID) (head events.Hash, erased bool, err error) {
	log, err := store.Log(id)
	if err != nil {
		return head, false, err
	}
	commit, _, err := log.Get(ctx, stream.Live)
	return commit.Hash, commit.Tombstone(), err
}

// Session returns the session of the source with a key, which need not exist yet.
// An erased id is never used again, so the key then goes on to the next.
func Session(ctx context.Context, store *stream.Store, key string) (events.SessionID, error) {
	for life := 1; ; life++ {
		id := events.SessionID(fmt.Sprintf("source-%.20s-%d", events.Sum([]byte(key)), life))
		if _, erased, err := Head(ctx, store, id); err != nil || !erased {
			return id, err
		}
	}
}

// Read returns a cursor at the end of a source's log. That of an erased one has the zero state.
func Read(ctx context.Context, store *stream.Store, id events.SessionID) (*history.Cursor, error) {
	cursor, err := history.Open(store, id)
	if err != nil {
		return nil, err
	}
	if _, erased, err := Head(ctx, store, id); err != nil || erased {
		return cursor, err
	}
	if err := cursor.Skip(ctx); err != nil {
		return nil, err
	}
	return cursor, cursor.Read(ctx, history.Hooks{})
}
