package dial_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spool-runtime/spool/sandbox/dial"
)

func TestLookup(t *testing.T) {
	for _, c := range []struct {
		host, answers string
		allow         bool
		// asks is the name that the resolver is asked for, if any.
		asks, want string
		err        error
	}{
		{host: "A.Example.", answers: "203.0.113.1 2001:db8::1", asks: "a.example", want: "[203.0.113.1:80 [2001:db8::1]:80]"},
		{host: "a.example", answers: "::ffff:203.0.113.1", asks: "a.example", want: "[203.0.113.1:80]"},
		{host: "a.example", answers: "::ffff:10.0.0.1", asks: "a.example", err: dial.ErrPrivate},
		{host: "a.example", answers: strings.Repeat("203.0.113.1 ", 20) + "fd00::1", asks: "a.example", err: dial.ErrPrivate},
		{host: "a.example", answers: "10.0.0.1", allow: true, asks: "a.example", want: "[10.0.0.1:80]"},
		{host: "a.example", asks: "a.example", err: dial.ErrUnresolved},
		{host: "a.example", answers: "fails", allow: true, asks: "a.example", err: dial.ErrUnresolved},
		{host: "a b", err: dial.ErrUnresolved},
		{host: "203.0.113.1", want: "[203.0.113.1:80]"},
		{host: "0x7f.1", err: dial.ErrPrivate},
		{host: "localhost.", answers: "203.0.113.1", err: dial.ErrPrivate},
		{host: "printer.local", answers: "203.0.113.1", err: dial.ErrPrivate},
		{host: "app.localhost", answers: "203.0.113.1", allow: true, want: "[127.0.0.1:80 [::1]:80]"},
	} {
		var asked string
		d := dial.Dialer{Resolve: func(_ context.Context, host string) (answers []netip.Addr, _ error) {
			asked += host
			if c.answers == "fails" {
				return nil, errors.New("no such host")
			}
			for answer := range strings.FieldsSeq(c.answers) {
				answers = append(answers, netip.MustParseAddr(answer))
			}
			return answers, nil
		}}
		addrs, err := d.Lookup(t.Context(), c.host, 80, c.allow)
		if asked != c.asks || !errors.Is(err, c.err) || err == nil && fmt.Sprint(addrs) != c.want || err != nil && addrs != nil {
			t.Errorf("%+v: asked for %q, and gave %v, %v", c, asked, addrs, err)
		}
	}
}

func TestACancelledLookupDoesNotBlameTheName(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	d := dial.Dialer{Resolve: func(context.Context, string) ([]netip.Addr, error) { cancel(); return nil, errors.New("cut off") }}
	if _, err := d.Lookup(ctx, "a.example", 80, false); !errors.Is(err, context.Canceled) || errors.Is(err, dial.ErrUnresolved) {
		t.Error(err)
	}
}

// ports returns n addresses, with the ports from 1.
func ports(n uint16) (addrs []netip.AddrPort) {
	for i := range n {
		addrs = append(addrs, netip.AddrPortFrom(netip.IPv6Loopback(), i+1))
	}
	return addrs
}

func TestConnectGoesPastAddressesThatFailOrHang(t *testing.T) {
	winner, _ := net.Pipe()
	loser, losersPeer := net.Pipe()
	d := dial.Dialer{Dial: func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
		switch addr.Port() {
		case 1:
			return nil, errors.New("refused")
		case 2:
			<-ctx.Done()
			return loser, nil
		}
		return winner, nil
	}}
	if conn, err := d.Connect(t.Context(), ports(3)); conn != winner {
		t.Fatalf("got %v, %v", conn, err)
	}
	if _, err := losersPeer.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the connection that came too late gave %v", err)
	}
}

func TestConnectTriesEightAddresses(t *testing.T) {
	var tries atomic.Int32
	refused := errors.New("refused")
	d := dial.Dialer{Dial: func(context.Context, netip.AddrPort) (net.Conn, error) { tries.Add(1); return nil, refused }}
	if _, err := d.Connect(t.Context(), ports(20)); !errors.Is(err, refused) || tries.Load() != 8 {
		t.Errorf("%d tries gave %v", tries.Load(), err)
	}
	if _, err := d.Connect(t.Context(), nil); err == nil {
		t.Error("no address gave no error")
	}
}
