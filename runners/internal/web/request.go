package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

const (
	maxBody    = 10 << 20
	maxHeaders = 256 << 10
	userAgent  = "Spool (+https://github.com/spool-runtime/spool)"
)

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB", maxBody>>20)

func (c *Client) get(ctx context.Context, u *url.URL, addrs []netip.AddrPort, header http.Header) (*http.Response, error) {
	return c.send((&http.Request{Method: http.MethodGet, URL: u, Header: header}).WithContext(ctx), addrs)
}

// Do makes one request, if the rules for addresses let it through. A refusal matches [dial.ErrPrivate].
// It is for the caller to follow redirects, and to bound the time and the body.
func (c *Client) Do(req *http.Request, allowPrivate []string) (*http.Response, error) {
	sent, addrs, err := c.locate(req.Context(), req.URL, allowPrivate)
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.URL, req.Host = sent, ""
	return c.send(req, addrs)
}

// send makes one request over a connection of its own to one of addrs. It follows
// no redirect, and uses no proxy, which would resolve the name once more.
func (c *Client) send(req *http.Request, addrs []netip.AddrPort) (*http.Response, error) {
	ctx := req.Context()
	transport := &http.Transport{
		// The transport's own context outlives the request.
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return c.dialer.Connect(ctx, addrs) },
		TLSClientConfig:        &tls.Config{RootCAs: c.roots},
		TLSHandshakeTimeout:    c.timeout,
		ForceAttemptHTTP2:      true,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxHeaders,
	}
	if req.Header.Get("User-Agent") == "" {
		req.Header.Set("User-Agent", userAgent)
	}
	return transport.RoundTrip(req)
}

// readBody reads a body, which the transport decompresses if it is in gzip.
func readBody(resp *http.Response) ([]byte, error) {
	if encoding := resp.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, fmt.Errorf("it came in the encoding %.40q, and only gzip was asked for", encoding)
	}
	if resp.ContentLength > maxBody {
		return nil, errTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
	if len(body) > maxBody {
		return nil, errTooLarge
	}
	return body, err
}

// status names a status in our words, since the server's could say anything.
func status(resp *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
}

// late puts the limit in place of the error that running into it gave.
func (c *Client) late(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it took over %v", c.timeout)
	}
	return err
}
