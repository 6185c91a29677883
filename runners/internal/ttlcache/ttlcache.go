// Package ttlcache keeps a bounded number of idle values for a while, each for one next user.
package ttlcache

import (
	"slices"
	"sync"
	"time"
)

// Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	room   int
	linger time.Duration
	drop   func(V)

	mu sync.Mutex
	// items has the oldest first.
	items []*item[K, V]
}

type item[K comparable, V any] struct {
	key    K
	value  V
	expiry *time.Timer
}

// New returns a cache that calls drop for each value that nobody takes.
func New[K comparable, V any](room int, linger time.Duration, drop func(V)) *Cache[K, V] {
	return &Cache[K, V]{room: room, linger: linger, drop: drop}
}

// Put shelves a value, in place of any with the same key or, if there is no room, of the oldest.
func (s *Cache[K, V]) Put(key K, value V) {
	it := &item[K, V]{key: key, value: value}
	s.mu.Lock()
	old, replaced := s.remove(func(other *item[K, V]) bool { return other.key == key })
	if len(s.items) >= s.room {
		old, replaced = s.remove(func(*item[K, V]) bool { return true })
	}
	s.items = append(s.items, it)
	it.expiry = time.AfterFunc(s.linger, func() {
		if value, ok := s.take(func(other *item[K, V]) bool { return other == it }); ok {
			s.drop(value)
		}
	})
	s.mu.Unlock()
	if replaced {
		s.drop(old)
	}
}

// Take removes a value and hands it over.
func (s *Cache[K, V]) Take(key K) (V, bool) {
	return s.take(func(it *item[K, V]) bool { return it.key == key })
}

// Close drops all values.
func (s *Cache[K, V]) Close() {
	for {
		value, ok := s.take(func(*item[K, V]) bool { return true })
		if !ok {
			return
		}
		s.drop(value)
	}
}

func (s *Cache[K, V]) take(fits func(*item[K, V]) bool) (V, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.remove(fits)
}

func (s *Cache[K, V]) remove(fits func(*item[K, V]) bool) (value V, ok bool) {
	i := slices.IndexFunc(s.items, fits)
	if i < 0 {
		return value, false
	}
	it := s.items[i]
	it.expiry.Stop()
	s.items = slices.Delete(s.items, i, i+1)
	return it.value, true
}
