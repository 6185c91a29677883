// Package client sends commands to sessions and follows their events. It runs
// nothing itself, and links no server or database: use it to hand work to a
// fleet. Package runners adds a runner in the same process.
package client

import (
	"cmp"
	"errors"
	"os/user"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// ErrNotFound means that there is no such session in the namespace.
var ErrNotFound = errors.New("no such session")

// Config configures [New].
type Config struct {
	// Actor is recorded as the sender of commands. The default is "user:" and the login name.
	Actor events.Actor
	// Secrets are redacted in commands, by name, besides the keys in this process's environment.
	Secrets map[string]string
	// Signer, if set, signs each command, so that runners which know its key record the actor as proven.
	Signer events.Signer
}

// Client is a way into one namespace. It is safe for concurrent use.
type Client struct {
	store   *stream.Store
	actor   events.Actor
	secrets map[string]string
	signer  events.Signer
}

// New returns a client of the store.
func New(store *stream.Store, config Config) *Client {
	return &Client{store: store, actor: cmp.Or(config.Actor, localUser()), secrets: config.Secrets, signer: config.Signer}
}

// Actor returns who the client's commands are recorded as coming from.
func (c *Client) Actor() events.Actor { return c.actor }

// Session returns a handle on a session, which need not exist yet.
func (c *Client) Session(id events.SessionID) *Session { return &Session{client: c, id: id} }

func localUser() events.Actor {
	if u, err := user.Current(); err == nil {
		return events.Actor("user:" + u.Username)
	}
	return "user:unknown"
}
