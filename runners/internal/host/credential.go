package host

import (
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/provider"
)

const (
	// CredentialPrefix starts the variables that repositories and sources can name.
	CredentialPrefix = "SPOOL_CREDENTIAL_"
	// HostsSuffix ends the variable that lists the hosts to which a credential may be sent.
	HostsSuffix = "_HOSTS"
)

func credentialVariable(name string) string {
	return CredentialPrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// RepoCredential returns the secret that a repository names, if it may be sent there.
func (h *Host) RepoCredential(repo events.Repo) (string, error) {
	if repo.Credential == "" {
		return "", nil
	}
	variable := credentialVariable(repo.Credential)
	secret := strings.TrimSpace(os.Getenv(variable))
	if secret == "" {
		return "", fmt.Errorf("a runner lacks the credential %s: set %s on it", repo.Credential, variable)
	}
	if err := h.checkBinding(repo.Credential, repo.URL); err != nil {
		return "", err
	}
	return secret, nil
}

// checkBinding refuses to send a credential to an address that the operator has not listed for it.
// On the embedded store the user names both, so there the list may be left out.
func (h *Host) checkBinding(credential, address string) error {
	variable := credentialVariable(credential) + HostsSuffix
	entries := strings.Fields(strings.ReplaceAll(os.Getenv(variable), ",", " "))
	if len(entries) == 0 && !h.External {
		return nil
	}
	target, ok := originOf(address)
	if !ok {
		return fmt.Errorf("the credential %s is sent only to a plain http or https URL: write it as https://HOST/PATH", credential)
	}
	for _, entry := range entries {
		if !strings.Contains(entry, "://") {
			entry = "https://" + entry
		}
		listed, ok := originOf(entry)
		if !ok || strings.Count(strings.TrimSuffix(entry, "/"), "/") > 2 {
			return fmt.Errorf("a runner's %s has an entry that is not a host: write each as HOST, HOST:PORT or http://HOST:PORT", variable)
		}
		if listed == target {
			return nil
		}
	}
	return fmt.Errorf("a runner does not send the credential %s to %s: check the URL, or list that in %s on the runner", credential, target, variable)
}

// originOf returns the scheme, host and port of an http or https URL. It does not map one spelling of a host
// to another, and takes no URL with a user in it, because git and Go could then disagree on where it leads.
func originOf(address string) (origin string, ok bool) {
	u, err := url.Parse(address)
	if err != nil || u.User != nil || strings.ContainsAny(address, `\#`) {
		return "", false
	}
	origin = provider.OriginOf(address)
	return origin, origin != ""
}
