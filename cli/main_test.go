package cli_test

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/spool-runtime/spool/cli"
	"github.com/spool-runtime/spool/sandbox"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 90 * time.Second

// TestMain puts the test binary on PATH as spool, so that the race detector covers every child.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"spool": func() { os.Exit(cli.Main()) }})
}

func confined() bool {
	_, err := sandbox.Confinement()
	return err == nil
}

// cleanEnv lets none of the developer's settings or keys through.
func cleanEnv(root string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(root, "home"), "SPOOL_DATA=" + filepath.Join(root, "data"),
		"SPOOL_MODEL=openai/scripted", "TZ=UTC", "GOCOVERDIR=" + os.Getenv("GOCOVERDIR"),
		"XDG_CONFIG_HOME=" + filepath.Join(root, "home", ".config"), "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		"SPOOL_NO_SANDBOX=" + strconv.FormatBool(!confined()),
		"GOGC=400", // most of these processes end before a collection would pay off
	}
}

// eventually reports whether a condition came to hold.
func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// deadAddress returns an address that refuses connections. A connection that
// outlives the listener keeps the port from being given to another server.
func deadAddress() (address string, release func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return "", nil, err
	}
	far, err := listener.Accept()
	if err != nil {
		near.Close()
		return "", nil, err
	}
	return listener.Addr().String(), func() { near.Close(); far.Close() }, nil
}

// natsPassword is that of the user "ann" on every server that [startNATS] starts.
const natsPassword = "hunter2-nats"

// startNATS starts a real server on loopback. It has JetStream if store is set.
func startNATS(store string) (address string, stop func(), err error) {
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		JetStream: store != "", StoreDir: store, Username: "ann", Password: natsPassword,
	})
	if err != nil {
		return "", nil, err
	}
	s.Start()
	stop = func() { s.Shutdown(); s.WaitForShutdown() }
	if !s.ReadyForConnections(patience) {
		stop()
		return "", nil, os.ErrDeadlineExceeded
	}
	return s.Addr().String(), stop, nil
}
