package events

import (
	"slices"
	"strings"
)

// ProviderHost says where a session's sender has configured a provider to be.
// A runner whose provider of that name is elsewhere sends it nothing of the session.
type ProviderHost struct {
	Provider string `json:"provider"`
	// Origin is SCHEME://HOST, with the port if that is not the usual one. In a change, "" takes the expectation back.
	Origin string `json:"origin,omitempty"`
}

// OriginOf returns where the settings expect a provider to be, or "" if any runner's will do.
func (s Settings) OriginOf(provider string) string {
	for _, host := range s.ProviderHosts {
		if host.Provider == provider {
			return host.Origin
		}
	}
	return ""
}

// withProviderHosts replaces the entries of the providers that change names. The result is sorted, so that equal lists compare equal.
func withProviderHosts(hosts, change []ProviderHost) []ProviderHost {
	if len(change) == 0 {
		return hosts
	}
	byProvider := func(a, b ProviderHost) int { return strings.Compare(a.Provider, b.Provider) }
	all := slices.Concat(change, hosts)
	slices.SortStableFunc(all, byProvider)
	return slices.CompactFunc(all, func(a, b ProviderHost) bool { return byProvider(a, b) == 0 })
}

func validateProviderHosts(hosts []ProviderHost) error {
	var texts []string
	for _, host := range hosts {
		texts = append(texts, host.Provider, host.Origin)
	}
	return validateList("providers' hosts", texts, maxListSize)
}
