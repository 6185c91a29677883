package events

import (
	"net/url"
	"regexp"
	"strings"
)

// Portable is the base of a workspace that lives in the log. Its tree at any point is this base plus the
// checkpoints until then. Exactly one of Manifest, Repo and Parent is set.
type Portable struct {
	// Manifest is a blob that lists the base's files, and Blobs names it and all that hold their content.
	Manifest Hash   `json:"manifest,omitempty,omitzero"`
	Blobs    []Hash `json:"blobs,omitempty"`
	// Repo is cloned by the first runner, which then records [WorkspaceCloned].
	Repo *Repo `json:"repo,omitempty"`
	// Parent's tree after its event At is the base. At counts inherited events too.
	Parent SessionID `json:"parent,omitempty"`
	At     uint64    `json:"at,omitempty"`
}

// Repo is a git repository that a runner clones.
type Repo struct {
	URL string `json:"url"`
	// Ref is a branch, a tag or a commit. The default is the repository's HEAD.
	Ref string `json:"ref,omitempty"`
	// Credential names a secret of the runner's: the variable SPOOL_CREDENTIAL_NAME.
	Credential string `json:"credential,omitempty"`
}

var credentialName = regexp.MustCompile(`^[A-Za-z0-9_]{0,64}$`)

// Validate refuses what git could take for an option, and a secret that would enter the log.
func (r Repo) Validate() error {
	u, err := url.Parse(r.URL)
	var hasPassword bool
	if err == nil && u.User != nil {
		_, hasPassword = u.User.Password()
		hasPassword = hasPassword || strings.HasPrefix(u.Scheme, "http")
	}
	switch {
	case r.URL == "" || r.URL[0] == '-' || len(r.URL) > maxPathLength || strings.ContainsAny(r.URL, "\x00\r\n"):
		return Invalidf("the repository's URL is missing or not valid: give one that `git clone` takes")
	case hasPassword:
		return Invalidf("the repository's URL holds a credential: take that out, and name one with --repo-credential")
	case strings.HasPrefix(r.Ref, "-") || strings.HasPrefix(r.Ref, "+") || len(r.Ref) > maxPathLength || strings.ContainsAny(r.Ref, "\x00\r\n :*"):
		return Invalidf("ref %.80q is not valid: name a branch, a tag or a whole commit id", r.Ref)
	case !credentialName.MatchString(r.Credential):
		return Invalidf("the credential's name is not valid: use up to 64 letters, digits and underscores, and not the secret itself")
	}
	return nil
}

func (p *Portable) validate() error {
	switch {
	case p == nil:
		return nil
	case p.Repo != nil:
		return p.Repo.Validate()
	case p.Parent != "":
		return p.Parent.Validate()
	case p.Manifest.IsZero():
		return Invalidf("a portable workspace has no base")
	}
	return nil
}

// WorkspaceCloned stores the base that a repository gave, so that no later runner needs the repository.
type WorkspaceCloned struct {
	Commit   string `json:"commit"`
	Manifest Hash   `json:"manifest"`
	Blobs    []Hash `json:"blobs"`
	// Guards has the rules and hooks of the repository's files, which are added to the settings.
	Guards Settings `json:"guards,omitempty,omitzero"`
}

// Type implements [Payload].
func (WorkspaceCloned) Type() Type { return TypeWorkspaceCloned }

func (c WorkspaceCloned) blobs() []Hash { return c.Blobs }

func (s SessionStarted) blobs() []Hash {
	if s.Portable == nil {
		return nil
	}
	return s.Portable.Blobs
}

// Conflict is a portable child whose changes were not applied, because its parent's files had changed too.
type Conflict struct {
	Child SessionID `json:"child"`
	Paths []Path    `json:"paths"`
}
