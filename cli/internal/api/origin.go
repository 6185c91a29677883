package api

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// SameSite refuses what a page of another site could make a browser send: a request with that site's Origin or,
// once its name has been pointed at this machine, with its Host. Loopback, the address that was dialled, and hosts are this site.
func SameSite(next http.Handler, hosts []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "no-referrer")
		refused := refusal{status: http.StatusForbidden}
		switch origin := r.Header.Get("Origin"); {
		case !ownHost(r, hosts):
			refused.code, refused.message = "foreign_host", fmt.Sprintf("%.100q is not a name of this server: start it with --allow-host if it is", r.Host)
		case origin != "" && !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host):
			refused.code, refused.message = "foreign_origin", fmt.Sprintf("a page of %.100q may not call this server: behind a proxy, pass on the Host header as it came", origin)
		default:
			next.ServeHTTP(w, r)
			return
		}
		_ = reply(&call{Request: r, w: w}, refused.status, refused.body()) // it always encodes
	})
}

// ownHost ignores the port, which a tunnel or a container changes.
func ownHost(r *http.Request, hosts []string) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	if strings.EqualFold(name, "localhost") || slices.ContainsFunc(hosts, func(host string) bool { return strings.EqualFold(host, name) }) {
		return true
	}
	address, err := netip.ParseAddr(name)
	if err != nil {
		return false
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return address.IsLoopback() || local != nil && local.AddrPort().Addr().Unmap() == address.Unmap()
}
