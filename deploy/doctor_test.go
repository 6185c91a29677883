package deploy

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events/stream"
)

func squeezed(text string) string { return regexp.MustCompile(` +`).ReplaceAllString(text, " ") }

func (c cluster) doctor(t *testing.T) {
	contains(t, squeezed(c.spool(t, "red/admin", 0, "doctor")),
		"ok server nats-server 2.", "syncs every write", " replicas 3", "ok tls the server's", "ok tls your", "ok access")
	contains(t, squeezed(c.spool(t, "blue/client", 0, "doctor")), "warning sync the server does not tell", "warning replicas 1 on a cluster")
}

// startUnsafeServer starts one with the default settings, which tells them to anyone, and returns its URL.
func (m machine) startUnsafeServer(t *testing.T) string {
	port := freePorts(1)[0]
	config := fmt.Sprintf(`listen: "127.0.0.1:%d"
		http: "127.0.0.1:%d"
		jetstream {}
		system_account: SYS
		no_auth_user: anyone
		accounts {
			SYS {exports: [{service: "$SYS.REQ.SERVER.PING.VARZ", response_type: stream}]}
			open {jetstream: enabled, users: [{user: anyone}], imports: [{service: {account: SYS, subject: "$SYS.REQ.SERVER.PING.VARZ"}}]}
		}`, port, port+4000)
	check(t, os.WriteFile(filepath.Join(m.root, "unsafe.conf"), []byte(config), 0o600))
	m.startServer(t, m.root, "--config", "unsafe.conf")
	awaitHealth(t, port+4000)
	return fmt.Sprint("nats://127.0.0.1:", port)
}

func TestAServerThatDoesNotSyncIsRefused(t *testing.T) {
	m := newMachine(t)
	url := m.startUnsafeServer(t)
	spool := func(status int, args ...string) string {
		return run(t, status, m.command(t, filepath.Join(m.root, "spool"), append(args, "--nats", url, "--shards", "1")...))
	}
	submit := []string{"run", "--detach", "--model", "openai/scripted", "--session", "s", "go"}
	for _, args := range [][]string{{"init"}, {"runner"}, {"serve", "--run", "--listen", "0"}, {"budget", "set", "--usd", "1", "--per", "day"}, submit} {
		contains(t, spool(1, args...), "syncs only every 2m0s", "sync_interval: always", "--allow-unsynced")
	}
	spool(0, append(submit, "--allow-unsynced")...)
	// What it holds can still be read, and rescued.
	contains(t, spool(0, "show", "s", "--json"), `"session":"s"`)
	spool(0, "backup", filepath.Join(t.TempDir(), "backup"))
}

// A runner's connection may lead to any server, and the one that does not sync answers at any place in the order.
func TestLong_OneServerOfAClusterThatDoesNotSyncIsFound(t *testing.T) {
	c := configureCluster(t)
	shared := string(must(os.ReadFile(filepath.Join(c.dir, "nats", "server.conf"))))
	check(t, os.WriteFile(filepath.Join(c.dir, "nats", "lax.conf"), []byte(strings.Replace(shared, "sync_interval: always", "", 1)), 0o600))
	last := filepath.Join(c.dir, "nats", "nats-2.conf")
	check(t, os.WriteFile(last, bytes.Replace(must(os.ReadFile(last)), []byte("server.conf"), []byte("lax.conf"), 1), 0o600))
	c.start(t)
	c.spool(t, "red/admin", 0, "init", "--shards", "1", "--allow-unsynced")
	for range 3 {
		contains(t, c.spool(t, "red/runner", 1, "runner"), "server nats-2 syncs only every")
	}
}

func TestDoctorWarnsOfAnUnsafeServer(t *testing.T) {
	m := newMachine(t)
	url := m.startUnsafeServer(t)
	conn := must(nats.Connect(url, nats.Timeout(deadline)))
	defer conn.Close()
	must(stream.Open(t.Context(), conn, stream.Options{Shards: 1})).Close()
	js := must(jetstream.New(conn))
	expiring := must(js.Stream(limited(t), "SPOOL_LOG_0")).CachedInfo().Config
	expiring.MaxAge = 24 * time.Hour
	must(js.UpdateStream(limited(t), expiring))

	contains(t, squeezed(run(t, 0, m.command(t, filepath.Join(m.root, "spool"), "doctor", "--nats", url))),
		"syncs every 2m0s", "ok replicas 1", "warning streams SPOOL_LOG_0 can lose", "warning tls none", "warning access")
}
