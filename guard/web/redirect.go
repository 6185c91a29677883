package web

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Follow returns nil if a fetch that began at first, and has come to from, may go
// on to next. Otherwise it says why not. own is the user's web.preapproved.
//
// Host and scope are those of first, so that no chain of hops leads further than one hop could.
func Follow(first, from, next *url.URL, own []string) error {
	origin, err := SiteOf(first)
	if err != nil {
		return err
	}
	site, err := SiteOf(next)
	switch {
	case err != nil:
		return err
	case strings.TrimPrefix(site.Host, "www.") != strings.TrimPrefix(origin.Host, "www."):
		return errors.New("it is on another host")
	case from.Scheme == "https" && next.Scheme != "https":
		return errors.New("it leaves https")
	case site.Port != origin.Port && (origin.Port != usualPorts[first.Scheme] || site.Port != usualPorts[next.Scheme]):
		return errors.New("it is on another port")
	case next.User != nil:
		return errors.New("it has a user name")
	}
	if s, ok := widest(first, own); ok && !s.covers(next, site.Port) {
		return fmt.Errorf("it is outside the preapproved %s", s.entry)
	}
	return nil
}
