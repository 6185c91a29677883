package reserve

import (
	"net"
	"testing"
)

func TestAServerCanComeAndGo(t *testing.T) {
	address, err := Address()
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if conn, err := net.Dial("tcp", address); err == nil {
			t.Fatalf("%s is answered with no server", conn.RemoteAddr())
		}
		l, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		conn.Close()
		l.Close()
	}
}
