package audit

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/events/text"
)

const (
	sealFormat = 1
	// maxSealSize holds over a million sessions.
	maxSealSize = 256 << 20
)

// Seal is the signed heads of a namespace's sessions. Only [MakeSeal] and [ReadSeal] give one, so its signature has been checked.
type Seal struct{ content sealContent }

type sealContent struct {
	Format    int              `json:"spool_seal"`
	Namespace events.Namespace `json:"namespace"`
	Time      time.Time        `json:"time"`
	// Previous is the digest of the seal before this one, if any.
	Previous events.Hash `json:"previous,omitzero"`
	// Key says who signed. It is never a reason to trust the seal.
	Key       ed25519.PublicKey `json:"key"`
	Signature []byte            `json:"signature"`
	Sessions  []SessionHead     `json:"sessions"`
}

// SealError is a seal that proves nothing.
type SealError struct{ reason string }

func (e *SealError) Error() string { return e.reason }

// Time returns when the seal was made, by its signer's clock.
func (s Seal) Time() time.Time { return s.content.Time }

// Sessions returns the number of sessions that the seal covers.
func (s Seal) Sessions() int { return len(s.content.Sessions) }

// Digest covers what the seal says and not how its file is laid out, so that a change of line endings does no harm.
func (s Seal) Digest() events.Hash {
	c, h := s.content, sha256.New()
	fmt.Fprintf(h, "spool seal %d\n%s\n%s\n%s\n%x\n", c.Format, c.Namespace, c.Time.UTC().Format(time.RFC3339Nano), c.Previous, []byte(c.Key))
	for _, head := range c.Sessions {
		fmt.Fprintf(h, "%s %d %s\n", head.Session, head.Seq, head.Hash)
	}
	return events.Hash(h.Sum(nil))
}

func (s Seal) signed() []byte { return fmt.Appendf(nil, "spool seal\n%s\n", s.Digest()) }

// MakeSeal verifies the namespace, against the previous seal if that is not nil, and signs the heads.
// A session with a fault keeps the head that was sealed before, or has none: damage
// is never signed, and does not keep the other sessions from being sealed.
func MakeSeal(ctx context.Context, store *stream.Store, key ed25519.PrivateKey, previous *Seal) (Seal, Report, error) {
	if len(key) != ed25519.PrivateKeySize {
		return Seal{}, Report{}, events.Invalidf("a seal needs an Ed25519 private key")
	}
	c := sealContent{
		Format: sealFormat, Namespace: store.Namespace(), Time: time.Now().UTC().Truncate(time.Second),
		Key: key.Public().(ed25519.PublicKey), Sessions: []SessionHead{},
	}
	var seals []Seal
	if previous != nil {
		seals, c.Previous, c.Sessions = []Seal{*previous}, previous.Digest(), previous.content.Sessions
	}
	report, err := Verify(ctx, store, "", seals...)
	if err != nil {
		return Seal{}, report, err
	}
	// Of two heads of a session, the new one comes first and stays.
	c.Sessions = append(append([]SessionHead{}, report.heads...), c.Sessions...)
	slices.SortStableFunc(c.Sessions, func(a, b SessionHead) int { return cmp.Compare(a.Session, b.Session) })
	c.Sessions = slices.CompactFunc(c.Sessions, func(a, b SessionHead) bool { return a.Session == b.Session })
	c.Signature = ed25519.Sign(key, Seal{c}.signed())
	return Seal{c}, report, nil
}

// Write writes the seal as JSON.
func (s Seal) Write(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", " ")
	return enc.Encode(s.content)
}

// ReadSeal reads a seal, which one of the trusted keys must have signed.
func ReadSeal(r io.Reader, trusted ...ed25519.PublicKey) (Seal, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSealSize+1))
	if err != nil {
		return Seal{}, err
	}
	var s Seal
	c := &s.content
	if len(data) > maxSealSize {
		return Seal{}, events.Invalidf("it is over %d MiB, which no seal is", maxSealSize>>20)
	}
	switch err := json.Unmarshal(text.Decode(data), c); {
	case c.Format > sealFormat:
		return Seal{}, fmt.Errorf("it has format %d: %w", c.Format, events.ErrNewerFormat)
	case err != nil || c.Format != sealFormat || len(c.Key) != ed25519.PublicKeySize:
		return Seal{}, events.Invalidf("it is not a seal, or not a whole one: name a file that `spool audit seal` wrote")
	case !slices.ContainsFunc(trusted, func(key ed25519.PublicKey) bool { return key.Equal(c.Key) }):
		return Seal{}, &SealError{"it was not signed with a key that is trusted here: give the public key of its signer, if you trust that"}
	// A name with a line break in it could stand for several lines of the digest.
	case c.Namespace.Validate() != nil, slices.ContainsFunc(c.Sessions, func(h SessionHead) bool { return h.Session.Validate() != nil }),
		!ed25519.Verify(c.Key, s.signed(), c.Signature):
		return Seal{}, &SealError{"it was changed after it was signed: use another copy"}
	}
	return s, nil
}
