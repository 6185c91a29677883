package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/sandbox/dial"
)

// onlyCurl leaves commands no package tool but a go that names the given registries.
func onlyCurl(t *testing.T, registries string) *site {
	t.Helper()
	need(t, "curl", "bash")
	s := newSite(t, `mkdir bin; ln -s "$(command -v curl)" bin; printf '%s\n' '#!/bin/sh' 'echo "{\"GOPROXY\":\"$GOPROXY\"}"' >bin/go; chmod +x bin/go`)
	s.env = s.env.with("PATH="+s.at("bin"), "GOPROXY="+registries)
	return s
}

func outsideServer(t *testing.T) (port uint16) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "outside") }))
	t.Cleanup(web.Close)
	return netip.MustParseAddrPort(web.Listener.Addr().String()).Port()
}

func TestConfinedNetwork(t *testing.T) {
	t.Parallel()
	registry, other := outsideServer(t), outsideServer(t)
	local, named := fmt.Sprint("127.0.0.1:", registry), fmt.Sprint("localhost:", other)
	s := onlyCurl(t, "http://registry.test,http://"+local)
	// Every name seems public but one, and every connection goes to a server of the test's.
	s.dialer = dial.Dialer{
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			if host == "intranet.test" {
				return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
			}
			return []netip.Addr{netip.MustParseAddr("203.0.113.1")}, nil
		},
		Dial: func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", local)
		},
	}
	for _, row := range []struct {
		net         events.Net
		allow, deny string
		host        string
		reached     bool
		note        string
	}{
		{net: "none", host: "registry.test", note: "--net none"},
		{net: "none", host: local},
		{net: "none", allow: "*.site.test", host: "a.site.test", reached: true},
		{net: "none", allow: named, host: named, reached: true},
		{host: "registry.test", reached: true},
		{host: local, reached: true},
		{host: named},
		{host: "site.test", note: "--net registries. The user can pass --net all, or allow Network(domain:site.test)"},
		{deny: "registry.test", host: "registry.test", note: "Network(domain:registry.test)"},
		{net: "all", host: "site.test", reached: true},
		{net: "all", deny: "site.test", host: "site.test", note: "whatever --net says"},
		{net: "all", host: "intranet.test", note: "private address"},
		{net: "all", allow: "intranet.test", host: "intranet.test", reached: true},
	} {
		rules := func(host string) (list []events.Rule) {
			for _, rule := range each("Network(domain:%s)", host) {
				list = append(list, events.Rule(rule))
			}
			return list
		}
		s.set(events.Settings{Sandbox: events.Sandbox{Net: row.net}, Permissions: events.Permissions{Allow: rules(row.allow), Deny: rules(row.deny)}})
		// The second request is tunnelled, as one for https is.
		out, _ := s.try("curl -sf http://" + row.host + "; curl -sfp http://" + row.host)
		if want := map[bool]string{true: "outsideoutside"}[row.reached]; out != want {
			t.Errorf("%+v: got %q", row, out)
		}
		s.wantNote(row.note)
	}
}

func TestConfinedCommandsCannotReachNATS(t *testing.T) {
	t.Parallel()
	s := onlyCurl(t, "off")
	nats, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true})
	must(t, err)
	nats.Start()
	defer nats.Shutdown()
	if !nats.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	address := nats.Addr().String()
	direct := "read -r line </dev/tcp/" + strings.Replace(address, ":", "/", 1) + " && [[ $line = INFO* ]]"
	s.set(events.Settings{Sandbox: events.Sandbox{Net: events.NetAll}})
	s.refuse(direct, "curl -sfp --noproxy '' http://"+address)
	s.wantNote("private address")
	if varz, err := nats.Varz(nil); err != nil || varz.TotalConnections != 0 {
		t.Errorf("the server was reached: %+v, %v", varz, err)
	}
	if exit, err := s.Run(t.Context(), Command{Script: direct, Output: io.Discard, Unconfined: true}); exit.Code != 0 || err != nil {
		t.Errorf("the server cannot be reached from outside the sandbox either: %+v, %v", exit, err)
	}
}

func TestConfinedServerIsPublished(t *testing.T) {
	t.Parallel()
	s := onlyCurl(t, "off")
	busy, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	defer busy.Close()
	address := busy.Addr().String()
	self, err := os.Executable()
	must(t, err)
	s.set(events.Settings{Sandbox: events.Sandbox{Writable: []string{self}, Net: events.NetNone, Publish: []uint16{netip.MustParseAddrPort(address).Port()}}})
	_, err = s.Start(t.Context(), "server", fmt.Sprintf("%s=%s '%s'", serverAddress, address, self), 0)
	must(t, err)
	s.wantNote("is not published, as the user's machine refuses it: address already in use")
	eventually(t, "the next command to reach the server", func() bool {
		out, _ := s.try("curl -s http://" + address)
		return out == "inside"
	})
	s.wantNote("")

	busy.Close()
	crossed := portForward{port: s.options.Settings.Publish[0]}
	eventually(t, "the port to be published", func() bool {
		s.succeed("true")
		return s.shared.ports[crossed] != nil
	})
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + address)
	must(t, err)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); string(body) != "inside" || err != nil {
		t.Errorf("the published port gives %q, %v", body, err)
	}
	listener := s.shared.ports[crossed]
	s.set(events.Settings{})
	s.succeed("true")
	if len(s.shared.ports) > 0 {
		t.Errorf("%s is still published", listener.Addr())
	}
}
