package loop

import (
	"context"
	"crypto/ed25519"
	"errors"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

func signerRegister(key ed25519.PublicKey) stream.Register {
	return stream.Register("signer." + events.Sum(key).String())
}

// RegisterSigner returns a new signer that every runner of the namespace takes as proof of an actor.
// Only who may write logs may write the register, and could record any actor as proven anyway.
func RegisterSigner(ctx context.Context, store *stream.Store, actor events.Actor) (events.Signer, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err == nil {
		err = new(events.Signers).Allow(actor, public)
	}
	if err == nil {
		_, err = store.Swap(ctx, signerRegister(public), 0, []byte(actor))
	}
	if errors.Is(err, stream.ErrConflict) { // nobody else has the key, so that was an earlier attempt
		err = nil
	}
	return events.NewSigner(key), err
}

// proves reports whether a command is signed by one of the runner's signers, or by one from [RegisterSigner].
func (s *session) proves(ctx context.Context, cmd events.Command) (bool, error) {
	if known := s.config.Signers.Proves(s.store.Namespace(), s.id, cmd); known || cmd.Proof == nil {
		return known, nil
	}
	actor, _, err := s.store.Load(ctx, signerRegister(cmd.Proof.Key))
	var vouched events.Signers
	return vouched.Allow(events.Actor(actor), cmd.Proof.Key) == nil && vouched.Proves(s.store.Namespace(), s.id, cmd), err
}
