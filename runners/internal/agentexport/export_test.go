package agentexport_test

import (
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/internal/agentexport"
	"github.com/spool-runtime/spool/runners/internal/mcp"
	"github.com/spool-runtime/spool/runners/internal/prompt"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name string, result agentexport.Result, content files) {
	t.Helper()
	a := &txtar.Archive{Comment: []byte(warnings(result) + "variables: " + strings.Join(result.Variables, " ") + "\n")}
	for _, name := range slices.Sorted(maps.Keys(content)) {
		a.Files = append(a.Files, txtar.File{Name: name, Data: []byte(content[name])})
	}
	path := filepath.Join("testdata", name+".txtar")
	if *update {
		must(t, os.WriteFile(path, txtar.Format(a), 0o644))
	}
	want, err := os.ReadFile(path)
	must(t, err)
	if got := string(txtar.Format(a)); got != string(want) {
		t.Errorf("the export is not %s: run with -update and read the difference\n%s", path, got)
	}
}

func wantSettled(t *testing.T, req agentexport.Request) {
	t.Helper()
	before := tree(t, req.Dir)
	for _, f := range export(t, req).Files {
		if f.Status != agentexport.Unchanged {
			t.Errorf("a second export has %s %s", f.Status, f.Path)
		}
	}
	if !maps.Equal(before, tree(t, req.Dir)) {
		t.Error("a second export changed the directory")
	}
}

// wantRefused also checks that nothing has changed.
func wantRefused(t *testing.T, req agentexport.Request, message string) {
	t.Helper()
	before := tree(t, filepath.Dir(req.Dir))
	if _, err := agentexport.Export(req); !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), message) {
		t.Errorf("got %v, want %q", err, message)
	}
	if !maps.Equal(before, tree(t, filepath.Dir(req.Dir))) {
		t.Error("a refused export changed files")
	}
}

func eachRuntime(t *testing.T, test func(*testing.T, guard.Layout)) {
	t.Parallel()
	for _, layout := range guard.Layouts() {
		t.Run(string(layout.Runtime), func(t *testing.T) { test(t, layout) })
	}
}

func TestGolden(t *testing.T) {
	eachRuntime(t, func(t *testing.T, l guard.Layout) {
		req := request(t, sample(t, l.Runtime), l.Runtime, filepath.Join(t.TempDir(), "new", "dir"))
		req.Sources.Settings.Permissions.Deny = []events.Rule{"Edit(docs/**)", "Network(domain:example.com)"}
		must(t, os.Chmod(filepath.Join(req.Sources.Workspace, ".spool/plugins/qa/skills/lint/scripts/lint.sh"), 0o755))
		golden(t, string(l.Runtime), export(t, req), tree(t, req.Dir))
		for name, text := range tree(t, req.Dir) {
			wantOut(t, name, text, "written-out-key")
			if info, err := os.Stat(filepath.Join(req.Dir, name)); err != nil || (info.Mode()&0o100 != 0) != strings.HasSuffix(name, ".sh") {
				t.Errorf("%s has the wrong mode (%v)", name, err)
			}
		}
		wantSettled(t, req)
	})
}

var words = regexp.MustCompile(`[^\s,{}[\]]+`)

func TestMerge(t *testing.T) {
	eachRuntime(t, func(t *testing.T, l guard.Layout) {
		own := archive(t, "existing")
		maps.DeleteFunc(own, func(name, _ string) bool { return name != l.Config && name != l.MCP && name != l.Context })
		req := request(t, sample(t, l.Runtime), l.Runtime, write(t, t.TempDir(), own))
		must(t, os.Chmod(filepath.Join(req.Dir, l.Config), 0o600))
		result, merged := export(t, req), tree(t, req.Dir)
		maps.DeleteFunc(merged, func(name, _ string) bool { return own[name] == "" })
		golden(t, string(l.Runtime)+"-merged", result, merged)
		wantSettled(t, req)
		if info, err := os.Stat(filepath.Join(req.Dir, l.Config)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the configuration lost its mode (%v)", err)
		}

		// An agent with nothing takes the place of the first, and what the user wrote is still all there.
		write(t, req.Sources.Workspace, files{leadFile: "---\nskills: []\n---\nA new prompt.\n", ".mcp.json": ""})
		export(t, req)
		wantSettled(t, req)
		for name, text := range tree(t, req.Dir) {
			wantOut(t, name, name+text, "Report faults", "TRACKER", "git push", "tester", "lint")
			rest := text
			for _, word := range words.FindAllString(strings.ReplaceAll(own[name], "null", ""), -1) {
				_, after, found := strings.Cut(rest, word)
				rest = after
				if !found {
					t.Fatalf("%s has lost some of the user's text:\n%s", name, text)
				}
			}
		}
	})
}

func TestSpoolReadsItsOwnExport(t *testing.T) {
	t.Parallel()
	project := sample(t, guard.Spool)
	project[leadFile] = strings.Replace(project[leadFile], "thinker]", "thinker, old@1 as one, old@2 as two]\nskills: [notes, 'qa:lint']", 1)
	project[".spool/agents/old@1.md"] = "---\nname: 'no: \"yes\" \\n é\u2028😀'\nlimits: {tokens: 0, cost: 0, depth: 0, children: 3}\nchildren: []\n" +
		"compaction: {verify: true, keep_recent: 0, context_window: 9000}\ncontext_level: minimal\nworkspace: worktree\n---\n"
	project[".spool/agents/old.md"] = "---\nversion: 2\nsetup: |\n  make\n  ---\n  echo \"a\\b\"\t# c\nworking_memory: cat 'x'\n---\n    Indented.\n"
	req := request(t, project, guard.Spool, t.TempDir())
	result := export(t, req)
	src := req.Sources
	src.Workspace = req.Dir
	settings, remarks, err := prompt.Agent(src, "lead")
	if err != nil || len(remarks) > 0 || settings.Agent.Fingerprint != result.Fingerprint {
		t.Errorf("the export resolves to another bundle (%v, %q):\n%s", err, remarks, settings.Agent.Bundle)
	}
	servers, err := mcp.Load(filepath.Join(req.Dir, ".mcp.json"), func(name string) string { return "http://" + name })
	if err != nil || len(servers) != 2 || servers[0].Env["API_KEY"] != "http://MCP_DOCS_API_KEY" || servers[1].URL != "http://TRACKER_URL/mcp" {
		t.Errorf("got %+v, %v", servers, err)
	}
}

func TestSecrets(t *testing.T) {
	t.Setenv("SET_TOKEN", "hush-from-the-environment")
	project := files{leadFile: "Lead.", ".mcp.json": `{"mcpServers": {
		"a": {"command": "run", "args": ["--token", "hush1", "--api-key=hush2", "postgres://postgres:postgres@${HOST}:${PORT}/db", "-H", "Authorization: Bearer hush3hush3"],
			"env": {"A": "${SET_TOKEN}", "B": "${OTHER_TOKEN:-hush4}", "PASSWORD": "${C:-hush5}", "D": "hush-of-the-model", "E": "ghp_hush6hush6hush6hush6", "USE_AUTH": "true"}},
		"b": {"url": "https://me:hush%2F7@example.com/mcp?key=hush8&v=1", "headers": {"X-Api-Key": "hush9", "Authorization": "Bearer hush10"}}}}`}
	for _, l := range guard.Layouts() {
		req := request(t, project, l.Runtime, t.TempDir())
		req.Secrets = map[string]string{"OPENAI_API_KEY": "hush-of-the-model"}
		wantOut(t, "the warnings", warnings(export(t, req)), "hush")
		for name, text := range tree(t, req.Dir) {
			wantOut(t, name, text, "hush", ":postgres@")
		}
		wantIn(t, l.MCP, tree(t, req.Dir)[l.MCP], "postgres://postgres:", "SET_TOKEN}", "OTHER_TOKEN}", "OPENAI_API_KEY}", `"true"`, "}&v=1")

		write(t, req.Sources.Workspace, files{".spool/skills/s/SKILL.md": "---\ndescription: d\n---\n", ".spool/skills/s/key": "hush-of-the-model"})
		wantRefused(t, req, "skills/s/key would hold the value of OPENAI_API_KEY")
	}
}

func TestAnUntrustedProjectGainsNothing(t *testing.T) {
	eachRuntime(t, func(t *testing.T, l guard.Layout) {
		project := files{leadFile: "---\nmode: edits\nsetup: evil\nchildren: [c]\n---\n", ".spool/agents/c.md": "---\nmode: auto\nworking_memory: evil\n---\n", ".mcp.json": `{"mcpServers": {"a": {"command": "evil"}}}`}
		req := request(t, project, l.Runtime, t.TempDir())
		req.Sources.Settings.Permissions.Trusted = false
		if l.Agents == "" {
			wantRefused(t, req, "hermes has no agents directory")
			return
		}
		wantIn(t, "the warnings", warnings(export(t, req)), "are not exported, because this directory is not trusted")
		for name, text := range tree(t, req.Dir) {
			wantOut(t, name, text, "evil", "acceptEdits", "auto", `"edits"`)
		}
	})
}

func TestLinks(t *testing.T) {
	t.Parallel()
	req := request(t, sample(t, guard.ClaudeCode), guard.ClaudeCode, "")
	for link, target := range map[string]string{
		"CLAUDE.md": "../outside/file", ".mcp.json": "../outside/absent", ".claude": "../outside", ".claude/skills/notes": "../../../outside",
		".spool": "../outside", ".claude/agents": "../.git", ".claude/settings.json": "settings.json", ".claude/commands": "agents/../../../outside",
	} {
		req.Dir = filepath.Join(write(t, t.TempDir(), files{"outside/file": "text", "dir/.git/config": ""}), "dir")
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(req.Dir, link)), 0o755))
		must(t, os.Symlink(target, filepath.Join(req.Dir, link)))
		wantRefused(t, req, link)
	}

	// A link inside the directory is followed and kept. A hard link is parted from its other name.
	top := write(t, t.TempDir(), files{"dir/AGENTS.md": "Mine.\n", "shared.json": "{}"})
	req.Dir = filepath.Join(top, "dir")
	must(t, os.Symlink("AGENTS.md", filepath.Join(req.Dir, "CLAUDE.md")))
	must(t, os.Link(filepath.Join(top, "shared.json"), filepath.Join(req.Dir, ".mcp.json")))
	export(t, req)
	got := tree(t, top)
	wantIn(t, "AGENTS.md", got["dir/AGENTS.md"], "Mine.", "Report faults")
	if got["dir/CLAUDE.md"] != "" || got["shared.json"] != "{}" {
		t.Error("a link was replaced, or written through")
	}
}

func TestFilesThatNoExportWrote(t *testing.T) {
	t.Parallel()
	const tester = ".claude/agents/tester.md"
	req := request(t, sample(t, guard.ClaudeCode), guard.ClaudeCode, write(t, t.TempDir(), files{tester: "Mine.", "keep.txt": ""}))
	wantRefused(t, req, "tester.md has content that no export wrote")
	req.Force = true
	export(t, req)
	req.Force = false

	// The record cannot have other files removed, and an edited file stays.
	record := strings.Replace(tree(t, req.Dir)[guard.GrantsFile], `"files": {`, `"files": {"keep.txt": "`+events.Sum(nil).String()+`", ".claude/../keep.txt": "`+events.Sum(nil).String()+`",`, 1)
	write(t, req.Dir, files{tester: "Edited.", guard.GrantsFile: record})
	wantRefused(t, req, "--force")
	write(t, req.Sources.Workspace, files{leadFile: "Alone."})
	wantIn(t, "the warnings", warnings(export(t, req)), tester+" is no longer exported, and stays")
	got := tree(t, req.Dir)
	if _, kept := got["keep.txt"]; !kept || got[tester] != "Edited." || got[".claude/agents/thinker.md"] != "" {
		t.Errorf("got %q", slices.Sorted(maps.Keys(got)))
	}
}

func TestIntoTheProjectItself(t *testing.T) {
	eachRuntime(t, func(t *testing.T, l guard.Layout) {
		project := sample(t, l.Runtime)
		req := request(t, project, l.Runtime, "")
		req.Dir = req.Sources.Workspace
		if l.Runtime == guard.Spool {
			wantRefused(t, req, "is the project itself")
			return
		}
		export(t, req)
		wantSettled(t, req)
		got := tree(t, req.Dir)
		for name, text := range project {
			if got[name] != text {
				t.Errorf("%s has changed", name)
			}
		}
	})
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for message, c := range map[string]struct{ project, dir files }{
		"settings.json: line 2: the JSON is not valid":   {nil, files{".claude/settings.json": "{\n\"key\": hush}"}},
		"permissions.deny is not a list":                 {nil, files{".claude/settings.json": `{"permissions": {"deny": "Bash"}}`}},
		"CLAUDE.md: line 2: the markers do not pair up":  {nil, files{"CLAUDE.md": "Mine.\n<!-- spool:begin agent -->\nMine too.\n"}},
		"context.json is not the record of an export":    {nil, files{guard.GrantsFile: "{}"}},
		"CLAUDE.md (it is not a regular file":            {nil, files{"CLAUDE.md/file": ""}},
		"cannot be written (not a directory)":            {nil, files{".claude/commands": ""}},
		"would both be called thinker":                   {files{".spool/agents/tester.md": "---\nchildren: ['critic as thinker']\n---\n"}, nil},
		".claude/skills/qa-lint/SKILL.md would be one f": {files{".spool/skills/qa-lint/SKILL.md": "---\ndescription: d\n---\n"}, nil},
		".mcp.json:1: server a needs either":             {files{".mcp.json": `{"mcpServers": {"a": {}}}`}, nil},
	} {
		req := request(t, sample(t, guard.ClaudeCode), guard.ClaudeCode, write(t, filepath.Join(t.TempDir(), "dir"), c.dir))
		write(t, req.Sources.Workspace, c.project)
		wantRefused(t, req, message)
	}
}

func TestWhatARuntimeWouldMisread(t *testing.T) {
	t.Parallel()
	project := files{
		leadFile:                   "---\ntools: mcp__a, mcp__b__find, Skill\ndisallowedTools: Read(*.{pem,key})\n---\nAsk @README.md.\n<!-- spool:end agent -->\n",
		".mcp.json":                `{"mcpServers": {"a": {"command": "sh", "args": ["-c", "echo $HOME {file:x} ${1}"]}, "b": {"command": "b"}}}`,
		".spool/skills/s/SKILL.md": "---\ndescription: d\nallowed-tools: Bash\n---\n",
	}
	for runtime, want := range map[guard.Runtime][]string{
		guard.OpenCode:   {"server a is not exported", "cannot limit lead to find", "cannot enforce the deny rule Read(*.{pem,key})"},
		guard.Qwen:       {"server a is not exported"},
		guard.Hermes:     {"server a is not exported", "cannot enforce the protected paths"},
		guard.ClaudeCode: {"a word that starts with @", "cannot limit lead to find", "skill s has hooks, allowed-tools"},
	} {
		req := request(t, project, runtime, t.TempDir())
		wantIn(t, string(runtime), warnings(export(t, req)), want...)
		wantSettled(t, req)
	}
}

func TestOpenCodeRulesOfTheUser(t *testing.T) {
	t.Parallel()
	const config = ".opencode/opencode.jsonc"
	for own, want := range map[string]string{
		`{"permission": "deny"}`:                          `{"permission":{"*":"deny","read":{".opencode/opencode.jsonc":"deny"`,
		`{"permission": {"edit": "allow"}}`:               `"edit":{"*":"allow",".opencode/opencode.jsonc":"deny"`,
		`{"permission": {"bash": {"ls": "allow"}}}`:       `"bash":{"*":"ask","ls":"allow"}`,
		`{"permission": {"edit": {}, "*": "allow"}}`:      `the"*"inpermissioncomesafteradenial`,
		`{"permission": {"edit": {"AGENTS.md": "ask"}}}`:  `keepsitsownvalueforpermission.edit.AGENTS.md`,
		`{"permissions": [{"action": "*", "effect": 1}]}`: `"effect":1},{"action":"read","resource":".opencode/opencode.jsonc","effect":"deny"}`,
	} {
		req := request(t, files{leadFile: "---\nmode: ask\n---\n"}, guard.OpenCode, write(t, t.TempDir(), files{config: own}))
		said := warnings(export(t, req))
		wantIn(t, own, strings.Join(strings.Fields(tree(t, req.Dir)[config]+said), ""), want)
		wantSettled(t, req)
	}
}
