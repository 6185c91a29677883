package web

import (
	"slices"
	"sync"
	"time"
)

const (
	cacheLife = 15 * time.Minute
	// cacheEntries also bounds the cache's size, to 32 MiB of pages, since each has at most maxPage.
	cacheEntries = 128
)

// hop is the key of one request. The cache holds hops and not whole fetches, so
// that each session passes its own checks at every step of a chain of redirects.
type hop struct {
	url string
	// private keeps what a private address served from those for whom the name leads to a public one.
	private bool
}

type entry struct {
	hop     hop
	reply   reply
	expires time.Time
}

type cache struct {
	now     func() time.Time
	mu      sync.Mutex
	entries []entry // the oldest first
}

func (c *cache) get(h hop) (reply, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	c.entries = slices.DeleteFunc(c.entries, func(e entry) bool { return !now.Before(e.expires) })
	if i := slices.IndexFunc(c.entries, func(e entry) bool { return e.hop == h }); i >= 0 {
		return c.entries[i].reply, true
	}
	return reply{}, false
}

func (c *cache) put(h hop, r reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = slices.DeleteFunc(c.entries, func(e entry) bool { return e.hop == h })
	if len(c.entries) == cacheEntries {
		c.entries = slices.Delete(c.entries, 0, 1)
	}
	c.entries = append(c.entries, entry{h, r, c.now().Add(cacheLife)})
}
