// Package web holds the rules for addresses on the web: how a host is spelled,
// which hosts are private, which pages are preapproved, and which redirects are
// followed. It does no I/O, and of Spool it imports only events.
package web

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// maxHostLength is the longest name that DNS carries.
const maxHostLength = 253

var (
	// lookup maps names as browsers do: they take '_' and a leading '-', which the strict profile does not.
	lookup = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

	validName = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)
	numeric   = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

// Host returns the one spelling of a host that rules compare: a name in lower
// case and ASCII with no final dot, or an IP address in its usual form with no
// brackets. So 0x7f.1, 2130706433 and [::ffff:127.0.0.1] all give 127.0.0.1.
func Host(name string) (string, error) {
	if host, ok := canonical(name); ok {
		return host, nil
	}
	return "", fmt.Errorf("%.80q is not a host name or an IP address", name)
}

func canonical(name string) (host string, ok bool) {
	if len(name) > 4*maxHostLength {
		return "", false
	}
	if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") && strings.Contains(name, ":") {
		name = name[1 : len(name)-1]
	}
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr.Unmap().String(), true
	}
	host, err := lookup.ToASCII(name)
	host = strings.TrimSuffix(host, ".")
	switch {
	case err != nil || len(host) > maxHostLength || !validName.MatchString(host):
		return "", false
	case numeric.MatchString(host):
		addr, ok := parseNumeric(host)
		return addr.String(), ok
	}
	return host, true
}

// parseNumeric reads an IPv4 address as inet_aton does: up to four numbers, in
// decimal, octal or hexadecimal, of which the last fills the bytes that are left.
func parseNumeric(host string) (netip.Addr, bool) {
	var addr [4]byte
	parts := strings.Split(host, ".")
	if len(parts) > len(addr) {
		return netip.Addr{}, false
	}
	for i, part := range parts {
		width, base := 1, 10
		if i == len(parts)-1 {
			width = len(addr) - i
		}
		if digits, hex := strings.CutPrefix(part, "0x"); hex {
			part, base = "0"+digits, 16
		} else if part[0] == '0' {
			base = 8
		}
		n, err := strconv.ParseUint(part, base, 8*width)
		if err != nil {
			return netip.Addr{}, false
		}
		for j := range width {
			addr[i+j] = byte(n >> (8 * (width - 1 - j)))
		}
	}
	return netip.AddrFrom4(addr), true
}
