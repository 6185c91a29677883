package guard

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard/web"
)

// Reach says whether a confined command may connect to a host: by the Network
// rules, and then by the session's reach. registries are spelled HOST:PORT.
// Nobody can be asked while a command runs, so an ask rule denies.
func (p *Policy) Reach(host string, port uint16, registries []string) Verdict {
	mode := "net " + string(p.net)
	name, err := web.Host(host)
	if err != nil {
		return Verdict{Action: Deny, Rule: mode, Reason: fmt.Sprintf("The connection is blocked: %v.", err)}
	}
	site := web.Site{Host: name, Port: port}
	q := &request{tool: "Network", subject: connections, site: site}
	for _, list := range []*rules{&p.deny, &p.ask} {
		if r := list.find(q); r != nil {
			return Verdict{Action: Deny, Rule: list.name(r), Reason: fmt.Sprintf(
				"The connection to %s is blocked by the user's %s rule %s, which holds whatever --net says.", site, list.action, r.source)}
		}
	}
	if r := p.allow.find(q); r != nil {
		return Verdict{Action: Allow, Rule: p.allow.name(r)}
	}
	if p.net == events.NetAll || p.net == events.NetRegistries && slices.ContainsFunc(registries, func(r string) bool { return isSite(r, site) }) {
		return Verdict{Action: Allow, Rule: mode}
	}
	return Verdict{Action: Deny, Rule: mode, Reason: fmt.Sprintf(
		"The connection to %s is blocked by --net %s. The user can pass --net all, or allow Network(%s).", site, p.net, domain(name))}
}

func isSite(address string, site web.Site) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || port != strconv.Itoa(int(site.Port)) {
		return false
	}
	host, err = web.Host(host)
	return err == nil && host == site.Host
}

// WithPrivateHostsOf returns a policy under which a private host can be reached only if other's rules name it too.
func (p *Policy) WithPrivateHostsOf(other *Policy) *Policy {
	narrowed := *p
	narrowed.privateHosts = other
	return &narrowed
}

// Names reports whether an allow rule for the network names this very host, with no wildcard. Such a host may be private.
func (p *Policy) Names(host string, port uint16) bool {
	if p.privateHosts != nil && !p.privateHosts.Names(host, port) {
		return false
	}
	name, err := web.Host(host)
	return err == nil && p.allow.first(connections, func(r *rule) bool {
		return r.host.host == name && r.host.matches(web.Site{Host: name, Port: port})
	}) != nil
}

// Addresses returns the hosts that allow rules for the network name together with a port, and with no wildcard.
func (p *Policy) Addresses() (sites []web.Site) {
	for _, r := range p.allow.narrow[connections] {
		if h := r.host; h.host != "" && !h.subdomains && h.port != 0 {
			sites = append(sites, web.Site{Host: h.host, Port: h.port})
		}
	}
	return sites
}
