package stream

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/bench/reserve"
)

// configVariable makes the test binary run as a nats-server.
const configVariable = "SPOOL_TEST_NATS_CONFIG"

func TestMain(m *testing.M) {
	config := os.Getenv(configVariable)
	if config == "" {
		os.Exit(m.Run())
	}
	opts, err := server.ProcessConfigFile(config)
	if err != nil {
		panic(err)
	}
	s, err := server.NewServer(opts)
	if err != nil {
		panic(err)
	}
	s.ConfigureLogger()
	go s.Start()
	// The pipe closes however the test ends, so no server outlives it.
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// node is one server process.
type node struct {
	name, address, config string
	cmd                   *exec.Cmd
	lifeline              io.Closer
}

func (n *node) start(t *testing.T) {
	t.Helper()
	n.cmd = exec.Command(must(os.Executable()))
	n.cmd.Env = append(os.Environ(), configVariable+"="+n.config)
	n.lifeline = must(n.cmd.StdinPipe())
	check(t, n.cmd.Start())
	eventually(t, n.name+" listens", func() bool {
		conn, err := nats.Connect(n.address)
		conn.Close()
		return err == nil
	})
}

// kill is kill -9.
func (n *node) kill() {
	if n.cmd != nil {
		_ = n.cmd.Process.Kill()
		_ = n.cmd.Wait()
		n.lifeline.Close()
		n.cmd = nil
	}
}

// servers is a single server or a cluster, with sync on every write.
type servers struct{ nodes []*node }

// Tests that create or lose streams each need an account of their own.
var accounts = []string{"main", "racing", "lossy"}

func startServers(t *testing.T, count int) *servers {
	dir := t.TempDir()
	var routes, users []string
	for range count {
		routes = append(routes, must(reserve.Address()))
	}
	for _, name := range accounts {
		users = append(users, fmt.Sprintf("%s: {jetstream: enabled, users: [{user: %[1]s, password: %[1]s}]}", name))
	}
	s := &servers{}
	for i := range count {
		n := &node{name: fmt.Sprintf("n%d", i), address: must(reserve.Address())}
		n.config = filepath.Join(dir, n.name+".conf")
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nlog_file: %q\njetstream: {store_dir: %q, sync_interval: always}\naccounts: {%s}\nno_auth_user: main\n",
			n.name, n.address, n.config+".log", filepath.Join(dir, n.name), strings.Join(users, ", "))
		if count > 1 {
			config += fmt.Sprintf("cluster: {name: test, listen: %q, routes: [\"nats://%s\"]}\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		check(t, os.WriteFile(n.config, []byte(config), 0o600))
		t.Cleanup(func() {
			n.kill()
			if log, _ := os.ReadFile(n.config + ".log"); t.Failed() {
				t.Logf("the log of %s ends:\n%s", n.name, log[max(0, len(log)-3000):])
			}
		})
		n.start(t)
		s.nodes = append(s.nodes, n)
	}
	return s
}

// connect dials first, and any other server after that has gone.
func (s *servers) connect(t *testing.T, first *node, opts ...nats.Option) *nats.Conn {
	t.Helper()
	addresses := []string{first.address}
	for _, n := range s.nodes {
		if n != first {
			addresses = append(addresses, n.address)
		}
	}
	opts = append(opts, nats.DontRandomize(), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond),
		nats.ReconnectJitter(0, 0), nats.Timeout(deadline), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	conn, err := nats.Connect(strings.Join(addresses, ","), opts...)
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// leader waits until a stream has a leader and all its replicas are current.
func (s *servers) leader(t *testing.T, stream jetstream.Stream) *node {
	t.Helper()
	leader := s.nodes[0]
	eventually(t, "the stream is healthy", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		info, err := stream.Info(ctx)
		if err != nil || len(s.nodes) == 1 {
			return err == nil
		}
		healthy := 0
		for _, peer := range info.Cluster.Replicas {
			if peer.Current && !peer.Offline {
				healthy++
			}
		}
		for _, n := range s.nodes {
			if n.name == info.Cluster.Leader {
				leader = n
				healthy++
			}
		}
		return healthy == len(s.nodes)
	})
	return leader
}
