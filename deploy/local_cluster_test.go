package deploy

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// freeRange returns a first port for local-cluster with one runner.
func freeRange() int {
	for port := 2300 + os.Getpid()%400*4; ; port++ {
		free := true
		for _, offset := range []int{0, 1, 2, 2000, 2001, 2002, 4000, 4001, 4002, 4010, 4011} {
			l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+offset))
			free = free && err == nil
			if err == nil {
				l.Close()
			}
		}
		if free {
			return port
		}
	}
}

func TestLong_NoJobOfALocalClusterCanHaveItsDirectory(t *testing.T) {
	need(t, "openssl")
	need(t, "curl")
	m, dir, port := newMachine(t), filepath.Join(must(filepath.EvalSymlinks(t.TempDir())), "cluster"), freeRange()
	const token = "token-0123456789-0123456789-0123456789"
	script := m.command(t, must(filepath.Abs("local-cluster")), dir, "--port", fmt.Sprint(port), "--runners", "1")
	// No job is meant to get as far as a model, so the address is only that of the runner's own health routes.
	script.Env = append(script.Env, "PATH="+m.root+":"+os.Getenv("PATH"), "SERVER_OF_SCRIPT=1", "SPOOL_SHARDS=1", "SPOOL_TOKEN="+token,
		fmt.Sprintf("OPENAI_BASE_URL=http://127.0.0.1:%d/v1", port+4011))
	out := must(script.StdoutPipe())
	script.Stderr = script.Stdout
	check(t, script.Start())
	t.Cleanup(func() {
		check(t, script.Process.Signal(syscall.SIGTERM))
		check(t, script.Wait())
	})
	var said string
	for lines := bufio.NewScanner(out); !strings.Contains(said, "Kill one"); said += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("the script ended:\n%s", said)
		}
	}

	post := must(http.NewRequest(http.MethodPost, fmt.Sprintf("http://127.0.0.1:%d/v1/sessions", port+4010), strings.NewReader(`{"prompt": "Read the keys.", "model": "openai/scripted"}`)))
	post.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	reply, err := http.DefaultClient.Do(post)
	check(t, err)
	defer reply.Body.Close()
	contains(t, fmt.Sprint(reply.StatusCode, " ", string(must(io.ReadAll(reply.Body)))), "400 ", "the job has no files")

	c := cluster{machine: m, dir: dir}
	for i, workspace := range []string{dir, filepath.Join(dir, "namespaces", "default", "admin"), filepath.Dir(dir)} {
		session := fmt.Sprint("s", i)
		c.spool(t, "default/client", 0, "run", "--detach", "-C", workspace, "--session", session, "--model", "openai/scripted", "Read the keys.")
		eventually(t, "the runner refuses "+workspace, func() bool {
			shown, _ := c.as(t, "default/client", "spool", "show", session, "--json").Output()
			return strings.Contains(string(shown), "a runner does not allow a session in")
		})
		// This is a serve that somebody has started by hand, with a data directory of its own.
		contains(t, c.spool(t, "default/runner", 2, "serve", "--listen", "0", "-C", workspace), "no job may work in")
	}
}
