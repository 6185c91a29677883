package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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

func TestDoctorWarnsOfAnUnsafeServer(t *testing.T) {
	m, port := newMachine(t), freePorts(1)[0]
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

	url := fmt.Sprint("nats://127.0.0.1:", port)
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
