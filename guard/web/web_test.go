package web_test

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard/web"
)

func parse(t *testing.T, text string) *url.URL {
	t.Helper()
	u, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestAHostHasOneSpelling(t *testing.T) {
	for want, spellings := range map[string][]string{
		"example.com":           {"example.com", "EXAMPLE.Com", "example.com.", "ｅｘａｍｐｌｅ。com"},
		"xn--bcher-kva.example": {"bücher.example", "BÜCHER.example", "xn--bcher-kva.example"},
		"my_host.example":       {"my_host.example"},
		"1password.example":     {"1password.example"},
		"127.0.0.1":             {"127.0.0.1", "127.0.0.1.", "127.1", "127.0.1", "0x7f.1", "0X7F000001", "0177.0.0.1", "2130706433", "[::ffff:127.0.0.1]", "::ffff:7f00:1", "１２７.0.0.1"},
		"0.0.0.0":               {"0", "0x"},
		"::1":                   {"::1", "[::1]", "0:0:0:0:0:0:0:1"},
		"": {
			"", ".", "a..b", ".a", "a.b..", "a b", "a/b", "a@b", "a:80", "*.a", "[a]", "a\x00", "256.0.0.1", "1.2.3.4.5", "4294967296", "08.0.0.1", "example.1",
			strings.Repeat("a", 64), strings.Repeat("a.", 127) + "a", strings.Repeat("a", 1<<20),
		},
	} {
		for _, spelling := range spellings {
			if got, err := web.Host(spelling); got != want || (err != nil) != (want == "") {
				t.Errorf("Host(%.40q) = %q, %v; want %q", spelling, got, err, want)
			}
		}
	}
}

func TestPrivateAddresses(t *testing.T) {
	for _, c := range []struct{ kind, private, public string }{
		{"loopback", "127.0.0.0 127.255.255.255 ::1", "126.255.255.255 128.0.0.0"},
		{"private", "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255", "9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0"},
		{"link-local", "169.254.0.0 169.254.255.255 fe80::1 febf::1 2001:db8::1%eth0", "169.253.255.255 169.255.0.0"},
		{"carrier-grade NAT", "100.64.0.0 100.127.255.255", "100.63.255.255 100.128.0.0"},
		{"unique-local", "fc00:: fdff::1 fec0::1", "2001:db8::1"},
		{"unspecified", "0.0.0.0 0.255.255.255 ::", "1.0.0.0"},
		{"multicast", "224.0.0.0 239.255.255.255 ff02::1 ff0e::1", "223.255.255.255"},
		{"reserved", "240.0.0.0 255.255.255.255 192.0.0.255 198.18.0.0 198.19.255.255", "192.0.1.0 198.17.255.255 198.20.0.0"},
		{"tunnelled", "64:ff9b::10.0.0.1 2002:7f00:1:: 2001::1 ::127.0.0.1", "64:ff9b::203.0.113.1 2002:cb00:7101::"},
	} {
		for want, list := range map[bool]string{true: c.private, false: c.public} {
			for text := range strings.FieldsSeq(list) {
				addr := netip.MustParseAddr(text)
				mapped := netip.AddrFrom16(addr.As16()).WithZone(addr.Zone())
				if web.PrivateAddr(addr) != want || web.PrivateAddr(mapped) != want || web.PrivateName(text) != want {
					t.Errorf("%s: %s, as it is or mapped, should be private: %v", c.kind, text, want)
				}
			}
		}
	}
}

func TestPrivateNames(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "localhost localhost. LocalHost a.localhost a.b.localhost. printer.local printer.local. PRINTER.LOCAL 0x7f.1 [::1]",
		false: "example.com notlocalhost localhost.example.com local.example.com a.nonlocal",
	} {
		for name := range strings.FieldsSeq(names) {
			if web.PrivateName(name) != want {
				t.Errorf("%s should be private: %v", name, want)
			}
		}
	}
}

func TestAllowedPrivateHosts(t *testing.T) {
	entries := []string{"127.0.0.1:8080", "Wiki.Local", "[::1]:443", "not valid"}
	for address, want := range map[string]bool{
		"http://127.0.0.1:8080/a": true, "http://127.1:8080": true, "http://127.0.0.1:8081": false, "http://127.0.0.1": false, "http://localhost:8080": false,
		"http://wiki.local": true, "https://wiki.local.:9": true, "http://a.wiki.local": false,
		"https://[::1]": true, "http://[::1]": false,
	} {
		if site, err := web.SiteOf(parse(t, address)); err != nil || site.Named(entries) != want {
			t.Errorf("%s should be named: %v (%v)", address, want, err)
		}
	}
}

func TestURLsThatLeadToNoSite(t *testing.T) {
	for _, address := range []string{"", "example.com/a", "//example.com", "file:///a", "ftp://example.com", "https:example.com", "https://:80", "https://a:0", "https://a:65536", "https://a..b"} {
		if site, err := web.SiteOf(parse(t, address)); err == nil {
			t.Errorf("%q leads to %v", address, site)
		}
	}
}

func TestEntriesAreChecked(t *testing.T) {
	for _, c := range []struct {
		check     func(string) error
		good, bad []string
	}{
		{web.CheckScope, []string{"example.com", "example.com/", "Example.com:8443/a%20b/", "[::1]:80/docs"},
			[]string{"", "/docs", "https://example.com", "*.example.com", "example.com/*", "example.com/a?b", "example.com/a#b", "example.com/a/..", "example.com/a%2fb", "example.com/%zz", "example.com:x"}},
		{web.CheckPrivate, []string{"localhost", "127.0.0.1:8080", "::1", "[::1]:80"}, []string{"", "*", "10.0.0.0/8", "http://localhost", "localhost:0", "localhost:", ":80"}},
	} {
		for _, entry := range c.good {
			if err := c.check(entry); err != nil {
				t.Error(err)
			}
		}
		for _, entry := range c.bad {
			if err := c.check(entry); !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), fmt.Sprintf("%q", entry)) {
				t.Errorf("%q gave %v", entry, err)
			}
		}
	}
}

var own = []string{"example.com/docs", "whole.example", "whole.example/narrow", "slash.example/a/", "port.example:8443"}

func TestPreapproval(t *testing.T) {
	for want, addresses := range map[string][]string{
		"example.com/docs": {
			"https://example.com/docs", "https://example.com/docs/", "http://example.com/docs/a", "https://EXAMPLE.com.:443/docs/a.html",
			"https://example.com/docs/a%20b", "https://example.com/docs/a?next=%2f#..", "https://example.com/docs/..a",
		},
		"whole.example":     {"https://whole.example", "https://whole.example/narrow/a"},
		"slash.example/a/":  {"https://slash.example/a", "https://slash.example/a/b"},
		"port.example:8443": {"https://port.example:8443/a"},
		"docs.python.org":   {"https://docs.python.org/3/"},
		"": {
			"https://example.com", "https://example.com/docs-old", "https://example.com/Docs", "https://example.com/a/docs", "https://example.com?/docs",
			"https://www.example.com/docs", "https://sub.whole.example", "https://whole.example.other.example", "https://notwhole.example",
			"https://whole.example@other.example", "https://user@whole.example", "https://whole.example:8443", "http://whole.example:443", "https://port.example", "ftp://whole.example",
			"https://example.com/docs/../a", "https://example.com/docs/..", "https://example.com/docs/..;x/a", `https://example.com/docs/..\a`,
			"https://example.com/docs%2fa", "https://example.com/docs/a%2Fb", "https://example.com/docs/a%5cb", "https://example.com/docs/%2e%2e/a", "https://whole.example/a%2Eb",
			"https://example.com/docs/a%252fb", "https://example.com/docs/a%255Cb", "https://example.com/docs/%252e", "https://example.com/docs/%25%32%65",
			"https://example.com/docs/%25252525252e", "https://example.com/docs/é b%2fc",
			"https://go.dev/play/p/anybody",
		},
	} {
		for _, address := range addresses {
			if got, ok := web.Preapproved(parse(t, address), own); got != want || ok != (want != "") {
				t.Errorf("%s is covered by %q, want %q", address, got, want)
			}
		}
	}
}

func TestRedirects(t *testing.T) {
	// In each chain, all hops are followed but the last, which is stopped if there is a reason.
	for chain, reason := range map[string]string{
		"https://a.example/x https://a.example/y https://A.example.:443/z":                        "",
		"https://a.example/x https://www.a.example/y https://a.example/z":                         "",
		"https://www.a.example/x https://a.example/y":                                             "",
		"http://a.example/x https://a.example/x":                                                  "",
		"http://a.example:8080/x http://a.example:8080/y":                                         "",
		"https://example.com/docs/a https://www.example.com/docs/a https://example.com/docs":      "",
		"https://whole.example/narrow/a https://whole.example/b":                                  "",
		"https://example.com/other https://example.com/docs/a https://example.com/more":           "",
		"https://example.com/docs/a https://www.example.com/docs/a https://www.example.com/other": "outside the preapproved example.com/docs",
		"https://example.com/docs/a https://example.com/docs-old":                                 "outside",
		"https://example.com/docs/a https://example.com/docs/%2e%2e/b":                            "outside",
		"https://example.com/docs/a https://whole.example/":                                       "another host",
		"https://a.example/x https://sub.a.example/x":                                             "another host",
		"https://a.example/x https://wwwa.example/x":                                              "another host",
		"https://a.example/x https://www.a.example/x https://www.www.a.example/x":                 "another host",
		"https://a.example/x https://a.example:8443/x":                                            "another port",
		"http://a.example:8080/x https://a.example/x":                                             "another port",
		"https://a.example/x http://a.example/x":                                                  "leaves https",
		"http://a.example/x https://a.example/x http://a.example/y":                               "leaves https",
		"https://a.example/x https://user@a.example/x":                                            "user name",
		"https://a.example/x file:///x":                                                           "must start with",
	} {
		hops := strings.Fields(chain)
		for i := 1; i < len(hops); i++ {
			err := web.Follow(parse(t, hops[0]), parse(t, hops[i-1]), parse(t, hops[i]), own)
			if stops := i == len(hops)-1 && reason != ""; (err != nil) != stops || stops && !strings.Contains(err.Error(), reason) {
				t.Errorf("%s: hop %d gave %v", chain, i, err)
			}
		}
	}
}
