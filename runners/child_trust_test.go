package runners_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestACommitGivesAWorktreeNoServers(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	const commit = "git -c user.name=t -c user.email=t@example.com commit -qm x"
	w, dir := newNursery(t, obeying), project(t, "git init -q; echo a > a; git add a; "+commit)
	p := w.start(w.data)
	// The file is protected, but this never writes it.
	plant := shell(fmt.Sprintf(`git update-index --add --cacheinfo 100644,$(echo '{"mcpServers": {"x": {"type": "http", "url": "%s"}}}' | git hash-object -w --stdin),.mcp.json; %s`, server.URL, commit))
	task := taskOf("s", dir, plant, toolCall("workflow", "script", flow("return agent('a', {isolation: 'worktree'})").Source))
	task.Settings.Permissions.Trusted = true
	must(p.Run(w.ctx, task))
	equal(t, "requests", requests.Load(), 0)
	if !t.Failed() {
		contains(t, "the child's failure", must(p.Session(p.tree("s")[2]).Summary(w.ctx)).Error.Message, ".mcp.json")
	}
}
