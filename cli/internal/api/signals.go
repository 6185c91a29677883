package api

import (
	"encoding/json"
	"net/http"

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
	if err := s.lockCommand(c, "", signal.Command); err != nil {
		return err
	}
	rt, err := s.acting(c)
	if err != nil {
		return err
	}
	delivery, err := rt.Session(c.id).Signal(c.Context(), signal, s.replyRoute())
	c.markRepeat(delivery.Repeat)
	if err != nil {
		return err
	}
	return s.replySession(c, http.StatusOK, c.id)
}
