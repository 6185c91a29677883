package events

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"strings"
	"testing"
)

func seededKey(seed byte) (ed25519.PublicKey, ed25519.PrivateKey) {
	key := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
	return key.Public().(ed25519.PublicKey), key
}

func TestProofBindsAllOfACommand(t *testing.T) {
	annPublic, ann := seededKey(1)
	bobPublic, bob := seededKey(2)
	_, stranger := seededKey(3)
	var signers Signers
	if err := errors.Join(signers.Allow("user:ann", annPublic), signers.Allow("user:bob", bobPublic)); err != nil {
		t.Fatal(err)
	}
	if err := signers.Allow("user:bob", annPublic); !errors.Is(err, ErrInvalid) {
		t.Errorf("a key was given to a second actor: %v", err)
	}
	long := Text(strings.Repeat("x", InlineLimit+1))
	// sent is a signed command as a runner reads it. Its empty list does not survive the inbox.
	sent := func(key ed25519.PrivateKey) Command {
		c, err := NewSigner(key).Sign("ns", "s", Command{
			ID: "c", Verb: VerbDecide, Actor: "user:ann", Text: long, Answer: &ApprovalDecided{ID: "a1", Decision: Denied},
			Settings: Settings{Web: Web{Preapproved: []string{}}},
		})
		if err != nil {
			t.Fatal(err)
		}
		data, blobs := mustEncode(t, c)
		if c, err = DecodeCommand(data, blobs.get); err != nil {
			t.Fatal(err)
		}
		return c
	}
	if !signers.Proves("ns", "s", sent(ann)) {
		t.Fatal("a signed command is not proven")
	}
	if signers.Proves("other", "s", sent(ann)) || signers.Proves("ns", "other", sent(ann)) || (Signers{}).Proves("ns", "s", sent(ann)) {
		t.Error("it is proven in another namespace or session, or with no signers")
	}
	for name, change := range map[string]func(*Command){
		"id":              func(c *Command) { c.ID = "d" },
		"actor":           func(c *Command) { c.Actor = "user:bob" },
		"blob":            func(c *Command) { c.Text = long[1:] + "y" },
		"decision":        func(c *Command) { c.Answer.Decision = Approved },
		"approval":        func(c *Command) { c.Answer.ID = "a2" },
		"settings":        func(c *Command) { c.Settings.Mode = ModeAuto },
		"short signature": func(c *Command) { c.Proof.Signature = c.Proof.Signature[:5] },
		"short key":       func(c *Command) { c.Proof.Key = c.Proof.Key[:5] },
		"another's key":   func(c *Command) { *c = sent(bob) },
		"unknown key":     func(c *Command) { *c = sent(stranger) },
		"no key":          func(c *Command) { *c = sent(nil) },
	} {
		c := sent(ann)
		change(&c)
		if signers.Proves("ns", "s", c) {
			t.Errorf("%s: still proven", name)
		}
	}
}

func TestProvenIsStoredOnlyWhenTrue(t *testing.T) {
	for _, proven := range []bool{false, true} {
		c := commitOf(CancelRequested{})
		c.Events[0].Proven = proven
		data, blobs := mustEncode(t, c)
		got, err := decode(data, blobs)
		if err != nil {
			t.Fatal(err)
		}
		line, err := got.Events[0].MarshalJSON()
		if err != nil || got.Events[0].Proven != proven || bytes.Contains(data, []byte("proven")) != proven || bytes.Contains(line, []byte(`"proven":true`)) != proven {
			t.Errorf("proven is %v, but it is stored as %q and shown as %s (%v)", proven, data, line, err)
		}
	}
}
