package events

// Proof vouches for the actor of a command.
type Proof struct{}

// Signer signs commands. The zero Signer leaves them as they are.
type Signer struct{}

// Sign returns the command with its proof.
func (Signer) Sign(_ Namespace, _ SessionID, c Command) (Command, error) { return c, nil }

// Signers says whose signatures are proof. The zero Signers takes none.
type Signers struct{}

// Proves reports whether a command's actor is proven.
func (Signers) Proves(Namespace, SessionID, Command) bool { return false }
