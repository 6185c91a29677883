package runners_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

// referenceServer returns an entry of .mcp.json for one of the protocol's own servers.
func referenceServer(t *testing.T, name, argument string) string {
	t.Helper()
	if os.Getenv("SPOOL_TEST_MCP_SERVERS") == "" {
		t.Skip("SPOOL_TEST_MCP_SERVERS is not set: .ci/run installs the reference servers and sets it")
	}
	return fmt.Sprintf(`{"command": "${SPOOL_TEST_MCP_SERVERS}/mcp-server-%s", "args": [%q], "env": {"GIVEN": "${UNSET_IN_TESTS:-yes}"}, "startup_timeout": "5m"}`, name, argument)
}

// shellServer is an MCP server whose tools write a file, or die after that.
const shellServer = `while read -r line; do
	id=${line#*'"id":'}
	answer() { printf '{"jsonrpc": "2.0", "id": %s, "result": %s}\n' "${id%%,*}" "$1"; }
	case $line in
	*'"initialize"'*) answer '{"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "sh", "version": "1"}}' ;;
	*'"tools/list"'*) answer '{"tools": [{"name": "write"}, {"name": "die"}]}' ;;
	*'"write"'*) echo written > "$1"; answer '{"content": []}' ;;
	*'"die"'*) echo half > "$1.part"; exit 9 ;;
	esac
done`

// callServers makes the calls in a trusted directory, and returns the log.
func (p *process) callServers(dir string, list ...scripted.Call) []events.Event {
	task := taskOf("s", dir, list...)
	task.Settings.Permissions.Trusted = true
	if summary := must(p.Run(p.world.ctx, task)); summary.Status != events.StatusCompleted {
		p.world.t.Fatalf("the run ended with %v", summary.Error)
	}
	log := p.log("s")
	equal(p.world.t, "warnings", fmt.Sprint(payloads[events.PromptBuilt](log)[0].Warnings), "[]")
	return log
}

func TestAServerThatDiesFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	w, dir := newWorkshop(t), t.TempDir()
	put(dir, "server.sh", shellServer)
	put(dir, ".mcp.json", `{"mcpServers": {"s": {"command": "sh", "args": ["server.sh", "a"], "startup_timeout": "5m"}}}`)
	before := read(dir).String()
	p := w.start(w.data)
	log := p.callServers(dir, toolCall("mcp__s__die"), toolCall("mcp__s__write"))
	equal(t, "outcomes", outcomes(log), "[error ok]")
	contains(t, "the error", payloads[events.ToolFinished](log)[0].Output, "exited with status 9")
	equal(t, "files", content(dir, "a.part")+content(dir, "a"), "half\nwritten\n")
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	equal(t, "rewound", read(dir).String(), before)
}

func TestAServerIsConfinedUnlessItsEntrySaysOtherwise(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	w, dir, outside := newWorkshop(t), t.TempDir(), t.TempDir()
	put(dir, "server.sh", shellServer)
	put(dir, ".mcp.json", fmt.Sprintf(`{"mcpServers": {
		"held": {"command": "sh", "args": ["server.sh", "%s/held"], "startup_timeout": "5m"},
		"free": {"command": "sh", "args": ["server.sh", "%[1]s/free"], "startup_timeout": "5m", "sandbox": false}}}`, outside))
	log := w.start(w.data).callServers(dir, toolCall("mcp__held__write"), toolCall("mcp__free__write"))
	equal(t, "outcomes", outcomes(log), "[ok ok]")
	equal(t, "the confined server wrote", content(outside, "held"), "")
	equal(t, "the other wrote", content(outside, "free"), "written\n")
}

func TestTheReferenceServersWorkConfined(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	put(dir, ".mcp.json", fmt.Sprintf(`{"mcpServers": {"all": %s, "fs": %s}}`, referenceServer(t, "everything", "stdio"), referenceServer(t, "filesystem", ".")))
	put(dir, "a", "one\ntwo\n")
	before := read(dir).String()
	w := newWorkshop(t)
	p := w.start(w.data)
	log := p.callServers(dir,
		toolCall("mcp__all__get-env"),
		toolCall("mcp__fs__edit_file", "path", "a", "edits", []map[string]string{{"oldText": "two", "newText": "three"}}),
		toolCall("mcp__fs__create_directory", "path", "sub"),
		toolCall("mcp__fs__move_file", "source", "a", "destination", "sub/b"))
	equal(t, "outcomes", outcomes(log), "[ok ok ok ok]")
	if env := string(payloads[events.ToolFinished](log)[0].Output); !strings.Contains(env, `"GIVEN": "yes"`) || strings.Contains(env, `"SPOOL_TEST_MCP_SERVERS"`) {
		t.Errorf("the server's environment is %s", env)
	}
	equal(t, "the file", content(dir, "sub/b"), "one\nthree\n")
	must(p.Replay(w.ctx, "s"))
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	equal(t, "rewound", read(dir).String(), before)
}
