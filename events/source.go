package events

import (
	"cmp"
	"time"
)

// The types of a source's events.
const (
	TypeSourceDeclared  Type = "source.declared"
	TypeSourceRequested Type = "source.requested"
	TypeSourcePosting   Type = "source.posting"
	TypeSourcePulled    Type = "source.pulled"
	TypeSourceScheduled Type = "source.scheduled"
	TypeSourceArmed     Type = "source.armed"
	TypeSourceRemoved   Type = "source.removed"
	TypeSourceIgnored   Type = "source.ignored"
)

// Codes of a failed pull, besides [CodeAuth], [CodeRateLimit], [CodeUnavailable], [CodeUnreachable],
// [CodeInvalidRequest], [CodeBrokenStream], [CodeInterrupted] and [CodeTakeovers].
const (
	CodePullTimeout    Code = "pull_timeout"
	CodeAddressRefused Code = "address_refused"  // the web guard does not let the request through
	CodeNoSignal       Code = "no_change_signal" // the server does not send the declared header
	CodeBadResponse    Code = "bad_response"     // the body is over a limit, or does not give records
)

// MaxPullTimeout bounds [SourceDeclared.Timeout].
const MaxPullTimeout = time.Hour

// SourceCommand is what a source is asked to do. One of its fields is set.
type SourceCommand struct {
	Declare *SourceDeclared  `json:"declare,omitempty"`
	Pull    *SourceRequested `json:"pull,omitempty"`
	Remove  bool             `json:"remove,omitempty"`
}

// Validate checks the command.
func (c SourceCommand) Validate() error {
	switch d := c.Declare; {
	case d == nil && (c.Pull != nil) == c.Remove, d != nil && (c.Pull != nil || c.Remove):
		return Invalidf("a source command must declare, pull or remove, and only one of these")
	case d == nil:
		return nil
	case d.Timeout <= 0 || d.Timeout > MaxPullTimeout:
		return Invalidf("a pull's timeout must be over 0 and at most %v, not %v", MaxPullTimeout, d.Timeout)
	case d.Pool.IsOwn():
		return Invalidf("pool %s serves one session: name a pool of runners", d.Pool)
	case max(len(d.Origin.Kind), len(d.Origin.Name), len(d.Origin.Version)) > maxPathLength:
		return Invalidf("the name and version of a source's origin may have %d bytes each", maxPathLength)
	default:
		return cmp.Or(d.Pool.Validate(), d.Manifest.Faults().Err())
	}
}

func (c SourceCommand) starts() bool { return c.Declare != nil }

// OriginKind says who declared a source.
type OriginKind string

// The kinds of origin.
const (
	// OriginProject is a workspace's .spool/sources, and OriginRoot an instruction root's sources.
	OriginProject OriginKind = "project"
	OriginRoot    OriginKind = "root"
	OriginPlugin  OriginKind = "plugin"
	// OriginFile is any other file, and OriginProgram a caller of the Go API that names no origin.
	OriginFile    OriginKind = "file"
	OriginProgram OriginKind = "program"
)

// Origin is who declared a source. It is found by the runtime, and never read from a manifest.
type Origin struct {
	Kind OriginKind `json:"kind"`
	// Name is a plugin's name, or the path of a project, a root or a file.
	Name Text `json:"name,omitempty"`
	// Version is a plugin's own if it states one, and otherwise a digest of the manifest.
	Version Text `json:"version"`
}

// SourceDeclared adds a source, or replaces its manifest.
type SourceDeclared struct {
	Manifest Manifest `json:"manifest"`
	Origin   Origin   `json:"origin"`
	// Pool gets the ticks.
	Pool Pool `json:"pool"`
	// Timeout bounds one pull.
	Timeout time.Duration `json:"timeout_ns"`
}

// SourceRequested is the intent to pull.
type SourceRequested struct {
	// Tick says that the timer asked, and not a user.
	Tick bool `json:"tick,omitempty"`
}

// SourcePosting is the intent to send a pull's POST. It may have an effect at the server, so no other runner sends it again.
type SourcePosting struct{}

// PullOutcome says how a pull ended.
type PullOutcome string

// The outcomes of a pull. Only a changed one replaces the records.
const (
	PullChanged   PullOutcome = "changed"
	PullUnchanged PullOutcome = "unchanged"
	PullFailed    PullOutcome = "failed"
)

// SourcePulled is the end of one pull.
type SourcePulled struct {
	Source string `json:"source"`
	// Through is the last event before the pull began. It answers the requests up to there.
	Through uint64      `json:"through"`
	Outcome PullOutcome `json:"outcome"`
	// Status is the HTTP status, if a response came.
	Status int `json:"status,omitempty"`
	// Signal is the ETag, the Last-Modified date or the body's hash, as the manifest's strategy says.
	Signal Text `json:"signal,omitempty"`
	// Blobs hold the records of a changed pull in order, as one JSON value on each line.
	Records int      `json:"records"`
	Blobs   []Hash   `json:"blobs,omitempty"`
	Error   *Failure `json:"error,omitempty"`
	// RetryAfter is the wait that the server asked for.
	RetryAfter time.Duration `json:"retry_after_ns,omitempty"`
}

func (p SourcePulled) blobs() []Hash { return p.Blobs }

// SourceScheduled is the intent to set the timer, in place of any earlier one.
type SourceScheduled struct {
	At Instant `json:"at"`
}

// SourceArmed says that the server's timers are as the log has them, up to an event.
type SourceArmed struct {
	Through uint64 `json:"through"`
}

// SourceRemoved ends a source, and takes its records out of the catalog.
type SourceRemoved struct{}

// SourceIgnored records a command that had no effect, such as the tick of a timer that was replaced.
type SourceIgnored struct {
	Reason Text `json:"reason"`
}

// Type implements [Payload].
func (SourceDeclared) Type() Type { return TypeSourceDeclared }

// Type implements [Payload].
func (SourceRequested) Type() Type { return TypeSourceRequested }

// Type implements [Payload].
func (SourcePosting) Type() Type { return TypeSourcePosting }

// Type implements [Payload].
func (SourcePulled) Type() Type { return TypeSourcePulled }

// Type implements [Payload].
func (SourceScheduled) Type() Type { return TypeSourceScheduled }

// Type implements [Payload].
func (SourceArmed) Type() Type { return TypeSourceArmed }

// Type implements [Payload].
func (SourceRemoved) Type() Type { return TypeSourceRemoved }

// Type implements [Payload].
func (SourceIgnored) Type() Type { return TypeSourceIgnored }
