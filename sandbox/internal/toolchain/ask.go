package toolchain

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

// tools lists the programs, and how to get the addresses of its registries from each.
var tools = []struct {
	program string
	ask     func(context.Context, program) []string
}{{"go", askGo}, {"npm", askNPM}, {"python3", askPip}, {"cargo", askCargo}, {"yarn", askYarn}}

type program struct {
	path string
	env  []string
}

func (p program) with(env ...string) program { return program{p.path, slices.Concat(p.env, env)} }

// command runs in the root directory, where no project's files have a say.
func (p program) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.path, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", p.env, time.Second
	return cmd
}

// answer returns what p prints as JSON. A tool that fails has no registries.
func answer[T any](ctx context.Context, p program, args ...string) (value T) {
	if out, err := p.command(ctx, args...).Output(); err == nil {
		_ = json.Unmarshal(out, &value)
	}
	return value
}

func askGo(ctx context.Context, p program) (urls []string) {
	env := answer[map[string]string](ctx, p.with("GOTOOLCHAIN=local"), "env", "-json", "GOPROXY", "GOSUMDB")
	entries := strings.FieldsFunc(env["GOPROXY"], func(r rune) bool { return r == ',' || r == '|' })
	// The checksum database is NAME, NAME+KEY, or NAME+KEY URL.
	switch db := strings.Fields(env["GOSUMDB"]); len(db) {
	case 1:
		name, _, _ := strings.Cut(db[0], "+")
		entries = append(entries, name)
	case 2:
		entries = append(entries, db[1])
	}
	for _, entry := range entries {
		// As for the go command, a word is a keyword, and anything else without a scheme a host.
		entry = strings.TrimSpace(entry)
		if strings.ContainsAny(entry, ".:") && !strings.Contains(entry, ":/") {
			entry = "https://" + entry
		}
		urls = append(urls, entry)
	}
	return urls
}

func askNPM(ctx context.Context, p program) (urls []string) {
	config := answer[map[string]json.RawMessage](ctx, p, "config", "list", "--json", "--no-update-notifier", "--logs-max=0")
	for _, key := range slices.Sorted(maps.Keys(config)) {
		var url string
		if (key == "registry" || strings.HasSuffix(key, ":registry")) && json.Unmarshal(config[key], &url) == nil {
			urls = append(urls, url)
		}
	}
	return urls
}

// askYarn keeps Corepack from fetching a Yarn that is not installed.
func askYarn(ctx context.Context, p program) []string {
	out, _ := p.with("COREPACK_ENABLE_NETWORK=0").command(ctx, "config", "get", "registry").Output()
	return []string{string(out)}
}

// pipScript goes through pip's own parser: `pip config` knows neither the default
// index nor the separate host that has its files.
const pipScript = `
import json
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("download").parse_args([])
urls = [] if options.no_index else [options.index_url] + options.extra_index_urls
if any(url.startswith(PyPI.url) for url in urls):
    urls.append("https://" + PyPI.file_storage_domain)
print(json.dumps(urls + options.find_links))
`

func askPip(ctx context.Context, p program) []string {
	return answer[[]string](ctx, p, "-I", "-c", pipScript)
}

type cargoConfig struct {
	Registries map[string]struct{ Index string }
	Source     map[string]struct {
		Registry    string
		ReplaceWith string `json:"replace-with"`
	}
}

func askCargo(ctx context.Context, p program) (urls []string) {
	p = p.with("RUSTUP_AUTO_INSTALL=0")
	config := answer[cargoConfig](ctx, p.with("RUSTC_BOOTSTRAP=1"), "-Zunstable-options", "config", "get", "--format", "json")
	for _, registry := range config.Registries {
		urls = append(urls, registry.Index)
	}
	for _, source := range config.Source {
		urls = append(urls, source.Registry)
	}
	for _, pair := range p.env { // which cargo does not print
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "CARGO_REGISTRIES_") {
			urls = append(urls, value)
		}
	}
	if config.Source["crates-io"].ReplaceWith == "" {
		urls = append(urls, cargoDefault(ctx, p))
	}
	slices.Sort(urls)
	return urls
}

var cargoIndex = regexp.MustCompile("`(https://[^`]+/)config\\.json`")

// cargoDefault returns the default index, or "". Cargo names it only when it fails
// to reach it, so it is given a proxy of no known kind, which fails before any connection.
func cargoDefault(ctx context.Context, p program) string {
	home, err := os.MkdirTemp("", "spool-cargo-")
	if err != nil {
		return ""
	}
	defer os.RemoveAll(home)
	out, _ := p.with("CARGO_HOME="+home).command(ctx, "--config", `http.proxy="none://-"`, "--config", "net.retry=0", "info", "-q", "x").CombinedOutput()
	if match := cargoIndex.FindSubmatch(out); match != nil {
		return "sparse+" + string(match[1])
	}
	return ""
}
