package guard

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spool-runtime/spool/guard/web"
)

// A hostPattern matches one host, or with subdomains all the names under it.
type hostPattern struct {
	// host is "" for all hosts, and port 0 for all ports.
	host       string
	subdomains bool
	port       uint16
}

// parseHost reads domain:HOST, domain:*.HOST or domain:*, each with an optional :PORT.
func parseHost(source string) (p hostPattern, err error) {
	label, name, _ := strings.Cut(source, ":")
	name = strings.TrimSpace(name)
	if !strings.EqualFold(label, "domain") || strings.ContainsAny(name, "/@?#") {
		return p, errors.New("it must name a host, with no scheme or path: write domain:go.dev or domain:*.go.dev in the parentheses")
	}
	if host, port, err := net.SplitHostPort(name); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return p, fmt.Errorf("%.20q is not a port: give a number from 1 to 65535", port)
		}
		name, p.port = host, uint16(number)
	}
	if name == "*" {
		return p, nil
	}
	name, p.subdomains = strings.CutPrefix(name, "*.")
	if strings.Contains(name, "*") {
		return p, errors.New("a * can stand only for the start of a name: write it as domain:*.go.dev")
	}
	p.host, err = web.Host(name)
	return p, err
}

func (p hostPattern) matches(site web.Site) bool {
	rest, ok := strings.CutSuffix(site.Host, p.host)
	return (p.port == 0 || p.port == site.Port) &&
		(p.host == "" || ok && (p.subdomains && strings.HasSuffix(rest, ".") || !p.subdomains && rest == ""))
}

// domain spells a host for the parentheses of a rule.
func domain(host string) string {
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return "domain:" + host
}
