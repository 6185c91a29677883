package web

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

var (
	privateV4 = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), // this network, with the unspecified address
		netip.MustParsePrefix("10.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"), // carrier-grade NAT
		netip.MustParsePrefix("127.0.0.0/8"),
		netip.MustParsePrefix("169.254.0.0/16"),
		netip.MustParsePrefix("172.16.0.0/12"),
		netip.MustParsePrefix("192.0.0.0/24"), // protocol assignments
		netip.MustParsePrefix("192.168.0.0/16"),
		netip.MustParsePrefix("198.18.0.0/15"), // benchmarking
		netip.MustParsePrefix("224.0.0.0/3"),   // multicast, reserved and broadcast
	}
	globalV6  = netip.MustParsePrefix("2000::/3")
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
	teredo    = netip.MustParsePrefix("2001::/32")
)

// PrivateAddr reports whether an address lies outside the public internet. An
// IPv6 address that carries an IPv4 address is judged by that one.
func PrivateAddr(addr netip.Addr) bool {
	if addr.Zone() != "" { // it names an interface of this machine
		return true
	}
	switch addr, bytes := addr.Unmap(), addr.As16(); {
	case addr.Is4():
		return slices.ContainsFunc(privateV4, func(p netip.Prefix) bool { return p.Contains(addr) })
	case nat64.Contains(addr):
		return PrivateAddr(netip.AddrFrom4([4]byte(bytes[12:])))
	case sixToFour.Contains(addr):
		return PrivateAddr(netip.AddrFrom4([4]byte(bytes[2:])))
	default:
		return !globalV6.Contains(addr) || teredo.Contains(addr)
	}
}

// PrivateName reports whether a host is private by its spelling alone:
// localhost, a name under localhost or local, or a private address.
func PrivateName(host string) bool {
	host, err := Host(host)
	if err != nil {
		return false
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return PrivateAddr(addr)
	}
	return Localhost(host) || strings.HasSuffix(host, ".local")
}

// Localhost reports whether a host, as [Host] spells it, is localhost or a name under it.
func Localhost(host string) bool { return strings.HasSuffix("."+host, ".localhost") }

// CheckPrivate checks an entry of web.allow_private.
func CheckPrivate(entry string) error {
	if _, err := parseSite(entry); err != nil {
		return events.Invalidf("web.allow_private entry %.80q is not valid: write one HOST or HOST:PORT, as in 127.0.0.1:8080", entry)
	}
	return nil
}

// Named reports whether one of the entries of web.allow_private names the site.
// An entry without a port names all the ports of its host.
func (s Site) Named(entries []string) bool {
	return slices.ContainsFunc(entries, func(entry string) bool {
		named, err := parseSite(entry)
		return err == nil && named.Host == s.Host && (named.Port == 0 || named.Port == s.Port)
	})
}
