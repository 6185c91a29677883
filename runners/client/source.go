package client

import (
	"context"

	"github.com/spool-runtime/spool/events"
)

// Direct sends a command to the session of an ingestion source. Of the settings
// in opts, a source uses Web.AllowPrivate and Secrets. The runtime of package runners finds the session, and checks a manifest fully.
func (s *Session) Direct(ctx context.Context, order events.SourceCommand, opts Options) (events.CommandID, error) {
	opts.Settings = events.Settings{Web: events.Web{AllowPrivate: opts.Settings.Web.AllowPrivate}, Secrets: opts.Settings.Secrets}
	return s.command(ctx, events.Command{Verb: events.VerbSource, Source: &order}, opts)
}
