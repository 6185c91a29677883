package deploy

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/spool-runtime/spool/cli"
)

const deadline = 90 * time.Second

// TestMain also lets the test binary be the two programs of a deployment.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "spool":
		os.Exit(cli.Main())
	case "nats-server":
		opts := must(server.ConfigureOptions(flag.NewFlagSet("", flag.ExitOnError), os.Args[1:], nil, nil, nil))
		if opts.CheckConfig {
			return
		}
		s := must(server.NewServer(opts))
		s.ConfigureLogger()
		go s.Start()
		// The pipe closes however the test ends, so no server outlives it. A script gives none, and ends its servers with a signal.
		if os.Getenv("SERVER_OF_SCRIPT") != "" {
			time.Sleep(5 * deadline)
		}
		_, _ = io.Copy(io.Discard, os.Stdin)
	default:
		os.Exit(m.Run())
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not on the PATH", program)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(deadline); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

// run returns all that a command printed, and fails the test unless it ends with status.
func run(t *testing.T, status int, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%s: got %v, want status %d:\n%s", cmd, err, status, out)
	}
	return string(out)
}

// freePorts returns ports that are free together with those that configure derives from them.
// They lie below what the kernel hands out, and below the other packages' tests.
func freePorts(count int) (ports []int) {
	taken := func(port int) bool {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		return err != nil || l.Close() != nil
	}
	for port := 2300 + os.Getpid()%400*4; len(ports) < count; port++ {
		if !slices.ContainsFunc([]int{port, port + 2000, port + 4000}, taken) {
			ports = append(ports, port)
		}
	}
	return ports
}

// machine is a directory with the two programs, and a home.
type machine struct{ root string }

func newMachine(t *testing.T) machine {
	m := machine{t.TempDir()}
	for _, name := range []string{"spool", "nats-server"} {
		check(t, os.Symlink(must(os.Executable()), filepath.Join(m.root, name)))
	}
	// The PATH holds only these, so that the doctor has no toolchains to ask.
	for _, name := range []string{"dirname", "nats"} {
		if found, err := exec.LookPath(name); err == nil {
			check(t, os.Symlink(found, filepath.Join(m.root, name)))
		}
	}
	check(t, os.Mkdir(filepath.Join(m.root, "work"), 0o700))
	return m
}

func (m machine) command(t *testing.T, program string, args ...string) *exec.Cmd {
	// The test's own context ends before its clean-up, in which runners still need the servers.
	ctx, cancel := context.WithTimeout(context.Background(), 5*deadline)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = filepath.Join(m.root, "work")
	cmd.Env = []string{"PATH=" + m.root, "HOME=" + filepath.Join(m.root, "home"), "GORACE=atexit_sleep_ms=0 halt_on_error=1"}
	return cmd
}

// background runs a process until the test ends, and shows its output if that fails.
func background(t *testing.T, cmd *exec.Cmd) {
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	lifeline := must(cmd.StdinPipe())
	check(t, cmd.Start())
	t.Cleanup(func() {
		lifeline.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("%s: %v", cmd, err)
		}
		if t.Failed() {
			t.Logf("the output of %s ends:\n%s", cmd, log.Bytes()[max(0, log.Len()-600):])
		}
	})
}

func (m machine) startServer(t *testing.T, dir string, args ...string) {
	cmd := m.command(t, filepath.Join(m.root, "nats-server"), append(args, "--store_dir", t.TempDir())...)
	cmd.Dir = dir
	background(t, cmd)
}

func awaitHealth(t *testing.T, port int) {
	t.Helper()
	eventually(t, "the server is healthy", func() bool {
		reply, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/healthz", port))
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
}

// cluster is three servers on what configure wrote, with namespaces red and blue.
type cluster struct {
	machine
	dir   string
	ports []int
}

func configureCluster(t *testing.T) cluster {
	need(t, "openssl")
	c := cluster{machine: newMachine(t), dir: t.TempDir(), ports: freePorts(3)}
	args := []string{c.dir, "--namespace", "red", "--namespace", "blue", "--storage", "300MB"}
	for _, port := range c.ports {
		args = append(args, "--server", fmt.Sprint("127.0.0.1:", port))
	}
	run(t, 0, exec.Command("./configure", args...))
	return c
}

func (c cluster) start(t *testing.T) {
	for i := range c.ports {
		c.startServer(t, filepath.Join(c.dir, "nats"), "--config", fmt.Sprintf("nats-%d.conf", i))
	}
	for _, port := range c.ports {
		awaitHealth(t, port+4000)
	}
}

// user is a namespace and a role, as in "red/client".
type user string

func (c cluster) file(u user, name string) string {
	return filepath.Join(c.dir, "namespaces", string(u), name)
}

func (c cluster) as(t *testing.T, u user, args ...string) *exec.Cmd {
	return c.command(t, c.file(u, "with"), args...)
}

// spool runs a command that must end with status, and ask the server for nothing that is forbidden.
func (c cluster) spool(t *testing.T, u user, status int, args ...string) string {
	t.Helper()
	out := run(t, status, c.as(t, u, append([]string{"spool"}, args...)...))
	if strings.Contains(out, "Permissions Violation") {
		t.Errorf("as %s, spool %s did something forbidden:\n%s", u, args, out)
	}
	return out
}

func (c cluster) dial(u user, opts ...nats.Option) (*nats.Conn, error) {
	opts = append(opts, nats.RootCAs(c.file("red/client", "ca.crt")), nats.Timeout(deadline))
	if u != "" {
		opts = append(opts, nats.ClientCert(c.file(u, "tls.crt"), c.file(u, "tls.key")))
	}
	return nats.Connect(fmt.Sprint("tls://127.0.0.1:", c.ports[len(u)%len(c.ports)]), opts...)
}

// connect returns a connection whose refusals are the caller's to look for.
func (c cluster) connect(t *testing.T, u user) *nats.Conn {
	t.Helper()
	conn, err := c.dial(u, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}
