// Package client sends commands to sessions and follows their events. It runs
// nothing itself, and links no server or database: use it to hand work to a
// fleet. Package runners adds a runner in the same process.
//
// A [Session] has two layers. Commands, such as [Session.Send], [Session.Cancel] and [Session.Decide], put one message in the
// inbox and return. Operations are what every front end calls: [Session.Deliver], [Session.Stop] and [Session.Resolve] also
// choose the pool, reach the root of a tree, record the command if no runner is about, and wait for it to take effect.
package client

import (
	"cmp"
	"context"
	"os/user"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// Config configures [New].
type Config struct {
	// Actor is recorded as the sender of commands. The default is "user:" and the login name.
	Actor events.Actor
	// Secrets are redacted in commands, by name, besides the keys in this process's environment.
	Secrets map[string]string
	// Signer, if set, signs each command, so that runners which know its key record the actor as proven.
	Signer events.Signer
	// Local is what this process can do in place of a runner. Package runners sets it.
	Local Local
}

// Local lets operations take effect when no runner is about. With the zero value they wait for one.
type Local struct {
	// Settle writes a session's waiting commands to its log, and carries out a cancel.
	Settle func(context.Context, events.SessionID) error
	// LeaveToPools leaves the prompts, resumes and cancels of a session in a shared pool to that pool's runners.
	LeaveToPools bool
	// Resume sends the resume that moves a session to a pool, with the rules that the session's files have now.
	Resume func(context.Context, events.SessionID, events.Pool) error
}

// Client is a way into one namespace. It is safe for concurrent use.
type Client struct {
	store   *stream.Store
	actor   events.Actor
	secrets map[string]string
	signer  events.Signer
	local   Local
}

// New returns a client of the store.
func New(store *stream.Store, config Config) *Client {
	return &Client{store: store, actor: cmp.Or(config.Actor, localUser()), secrets: config.Secrets, signer: config.Signer, local: config.Local}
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
