package api

import (
	"encoding/json"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/client"
)

// signal takes the whole body as the payload, so that another service's webhook can post here. The key is therefore a parameter.
func (s *server) signal(c *call) error {
	payload, err := read[json.RawMessage](c)
	if err != nil {
		return err
	}
	signal := client.Signal{SignalReceived: events.SignalReceived{Name: c.PathValue("name"), Payload: events.JSON(payload)}}
	signal.Command = keyed{c.query.Get("idempotency_key")}.command("signal " + signal.Name + " ")
	return s.endWait(c, signal.Command, func(session *client.Session, route client.Route) (client.Delivery, error) {
		return session.Signal(c.Context(), signal, route)
	})
}
