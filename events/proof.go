package events

import (
	"crypto/ed25519"
	"fmt"
)

// Proof vouches for the actor of a command. Its signature covers the namespace,
// the session, and every other field of the command.
type Proof struct {
	Key       ed25519.PublicKey `json:"key"`
	Signature []byte            `json:"signature"`
}

// Signer signs commands. The zero Signer leaves them as they are.
type Signer struct{ key ed25519.PrivateKey }

// NewSigner returns a signer that uses the key.
func NewSigner(key ed25519.PrivateKey) Signer { return Signer{key} }

// Sign returns the command with its proof.
func (s Signer) Sign(ns Namespace, session SessionID, c Command) (Command, error) {
	if s.key == nil {
		return c, nil
	}
	if len(s.key) != ed25519.PrivateKeySize {
		return c, Invalidf("the signing key has %d bytes: an Ed25519 private key has %d", len(s.key), ed25519.PrivateKeySize)
	}
	message, err := signedForm(ns, session, c)
	if err != nil {
		return c, err
	}
	c.Proof = &Proof{Key: s.key.Public().(ed25519.PublicKey), Signature: ed25519.Sign(s.key, message)}
	return c, nil
}

// Signers says whose signatures are proof. The zero Signers takes none.
type Signers struct{ actors map[string]Actor }

// Allow takes the key's signatures as proof of the actor. An actor may have many keys, but a key has one actor.
func (s *Signers) Allow(actor Actor, key ed25519.PublicKey) error {
	switch have, known := s.actors[string(key)]; {
	case len(key) != ed25519.PublicKeySize:
		return Invalidf("the key has %d bytes: an Ed25519 public key has %d", len(key), ed25519.PublicKeySize)
	case actor == "" || len(actor) > maxActorLength:
		return Invalidf("an actor must have 1 to %d bytes", maxActorLength)
	case known && have != actor:
		return Invalidf("the key already stands for %q: give each actor a key of its own", have)
	case s.actors == nil:
		s.actors = map[string]Actor{}
	}
	s.actors[string(key)] = actor
	return nil
}

// Proves reports whether a command's actor is proven.
func (s Signers) Proves(ns Namespace, session SessionID, c Command) bool {
	if c.Proof == nil {
		return false
	}
	if actor, known := s.actors[string(c.Proof.Key)]; !known || actor != c.Actor {
		return false
	}
	message, err := signedForm(ns, session, c)
	return err == nil && ed25519.Verify(c.Proof.Key, message, c.Proof.Signature)
}

// signedForm is the command as a runner will read it, in which large texts stand as their hashes.
// It is stored and read once first, since that turns an empty list into none.
func signedForm(ns Namespace, session SessionID, c Command) ([]byte, error) {
	c.Proof = nil
	data, blobs, err := c.Encode()
	if err != nil {
		return nil, err
	}
	content := map[Hash][]byte{}
	for _, blob := range blobs {
		content[blob.Name] = blob.Data
	}
	if c, err = DecodeCommand(data, func(name Hash) ([]byte, error) { return content[name], nil }); err != nil {
		return nil, err
	}
	data, _, err = c.Encode()
	return append(fmt.Appendf(nil, "spool command 1\n%q\n%q\n", ns, session), data...), err
}
