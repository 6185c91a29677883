package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

// BenchmarkConsole opens a session of 10,000 events in headless Chromium, and scrolls through it.
func BenchmarkConsole(b *testing.B) {
	modules := os.Getenv("SPOOL_TEST_NODE_MODULES")
	if modules == "" {
		b.Skip("SPOOL_TEST_NODE_MODULES is not set: run `npm ci` in .ci/node, and name its node_modules")
	}
	const token = "0123456789abcdef"
	data := b.TempDir()
	r := newRig(data, 2500, func(int) {})
	r.run(b, runners.Task{Session: "s", Settings: events.Settings{ContextWindow: 200_000}})
	r.close()
	serve := command(b, build(b), data, "", "serve", "--listen", "0")
	serve.Env = append(serve.Env, "SPOOL_TOKEN="+token)
	url := listening(b, serve)

	var figures map[string]float64
	for b.Loop() {
		browser := exec.Command("node", "testdata/console.cjs", url, token)
		browser.Env, browser.Stderr = append(os.Environ(), "NODE_PATH="+must(filepath.Abs(modules))), os.Stderr
		must(0, json.Unmarshal(must(browser.Output()), &figures))
	}
	b.ReportMetric(0, "ns/op")
	for unit, value := range figures {
		b.ReportMetric(value, unit)
	}
}
