package provider

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/retryafter"
	"github.com/spool-runtime/spool/runners/model"
)

// drainWait bounds the wait for the end of a response whose reply is complete.
const drainWait = 100 * time.Millisecond

// httpClient serves every session, so that they share connections.
var httpClient = &http.Client{
	// A redirect would take the key to wherever it points.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		MaxIdleConns:        512,
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     90 * time.Second,
		ForceAttemptHTTP2:   true,
		// Without pings, every retry would be sent down the same dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	},
}

// client is a [model.Renderer] for one API at one endpoint.
type client struct {
	endpoint
	version    events.Renderer
	header     http.Header
	newDecoder func(*draft) decoder
}

// Version implements [model.Renderer].
func (c *client) Version() events.Renderer { return c.version }

// Render implements [model.Renderer].
func (c *client) Render(req model.Request) ([]byte, error) { return Render(c.version, req) }

// Generate implements [model.Model]. It sends req.Body, or renders one if there is none.
func (c *client) Generate(ctx context.Context, req model.Request, emit func(model.Delta)) (model.Reply, error) {
	if req.Body == nil {
		var err error
		if req.Body, err = c.Render(req); err != nil {
			return model.Reply{}, err
		}
	}
	d := &draft{emit: emit}
	f := c.exchange(ctx, req.Body, d)
	switch {
	case f == nil:
		return d.reply(req.Tools), nil
	case ctx.Err() != nil:
		return model.Reply{Usage: d.usage}, ctx.Err()
	}
	return model.Reply{}, c.explain(f, d.usage)
}

// exchange posts the body and reads the answer into d.
func (c *client) exchange(ctx context.Context, body []byte, d *draft) *fault {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return transportFault(err)
	}
	post.Header = c.header.Clone()
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("User-Agent", "spool")
	resp, err := httpClient.Do(post)
	if err != nil {
		return transportFault(err)
	}
	defer resp.Body.Close()
	d.emit(model.Delta{})

	if f := readResponse(resp.StatusCode, heartbeat{resp.Body, d.emit}, c.newDecoder(d), d); f != nil {
		f.status, f.retryAfter = resp.StatusCode, retryafter.Of(resp.Header, time.Now())
		return f
	}
	// An HTTP/1 connection is used again only if its response was read to the end.
	defer time.AfterFunc(drainWait, cancel).Stop()
	_, _ = io.Copy(io.Discard, resp.Body)
	return nil
}

// heartbeat reports each arrival of bytes, so that pings count as life.
type heartbeat struct {
	src  io.Reader
	emit func(model.Delta)
}

func (h heartbeat) Read(p []byte) (int, error) {
	n, err := h.src.Read(p)
	if n > 0 {
		h.emit(model.Delta{})
	}
	return n, err
}
