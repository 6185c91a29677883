package guard_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

var place = guard.Place{Workspace: "/home/u/ws", Home: "/home/u", Roots: []string{"/home/u/.config/spool"}, Private: []string{"/data"}}

// settings reads rules that start with + for allow, ? for ask and - for deny.
func settings(mode events.Mode, rules ...string) events.Settings {
	s := events.Settings{Mode: mode}
	for _, rule := range rules {
		list := map[byte]*[]events.Rule{'+': &s.Permissions.Allow, '?': &s.Permissions.Ask, '-': &s.Permissions.Deny}[rule[0]]
		*list = append(*list, events.Rule(rule[1:]))
	}
	return s
}

func policyIn(t testing.TB, s events.Settings, place guard.Place) *guard.Policy {
	t.Helper()
	p, err := guard.NewPolicy(s, place)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func policy(t testing.TB, mode events.Mode, rules ...string) *guard.Policy {
	t.Helper()
	return policyIn(t, settings(mode, rules...), place)
}

// call fills in the one argument that rules speak of.
func call(tool, value string) guard.Call {
	c, key := guard.Call{Tool: tool, Effect: events.EffectOnce}, "path"
	switch tool {
	case "read_file", "list_files", "search_files", "web_search", "lookup":
		c.Effect = events.EffectRead
	case "web_fetch":
		c.Effect, key = events.EffectRead, "url"
	case "write_file", "edit_file", "reformat":
		c.Tracking = events.TrackFiles
	case "shell":
		c.Tracking, key = events.TrackTree, "command"
	case "agent":
		key = "agent"
	}
	arguments, _ := json.Marshal(map[string]string{key: value})
	c.Arguments = events.JSON(arguments)
	return c
}

func TestModes(t *testing.T) {
	t.Parallel()
	for tool, want := range map[string]string{
		"read_file": "allow allow allow allow", "lookup": "allow allow allow allow", "shell_kill": "allow allow allow allow",
		"write_file": "deny ask allow allow", "reformat": "deny ask allow allow",
		"shell": "deny ask ask allow", "mcp__s__t": "deny ask ask allow", "deploy": "deny ask ask allow",
		"web_fetch": "deny ask ask allow", "web_search": "deny ask ask allow",
	} {
		var got []string
		for _, mode := range []events.Mode{events.ModePlan, events.ModeAsk, events.ModeEdits, events.ModeAuto} {
			v := policy(t, mode).Decide(call(tool, "https://example.com"))
			got = append(got, string(v.Action))
			if v.Rule != "mode "+string(mode) || v.Action == guard.Deny && v.Reason == "" {
				t.Errorf("%s in %s: %+v", tool, mode, v)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", tool, got, want)
		}
	}
}

func TestRules(t *testing.T) {
	t.Parallel()
	for _, row := range []string{
		// mode | rules | tool and argument | action and rule
		"ask | +Bash ?Bash(ls *) -Bash(ls -l) | shell ls -l | deny deny Bash(ls -l)",
		"auto | +Bash ?Bash(ls *) -Bash(ls -l) | shell ls | ask ask Bash(ls *)",
		"ask | +bash ?Bash(ls *) | shell pwd | allow allow bash",
		"ask | +Bash(*) | shell eval x > y | allow allow Bash(*)",
		"ask | +SHELL(pwd) | shell pwd | allow allow SHELL(pwd)",
		"plan | +Bash | shell ls | deny mode plan",
		"plan | ?Edit | write_file a | deny mode plan",
		"plan | ?Read(a) | read_file a | ask ask Read(a)",
		"auto | -Bash | shell_output x | allow mode auto",
		"ask | +Edit | write_file AGENTS.md | ask protected AGENTS.md",
		"auto | +Read | read_file x/../.MCP.json | deny protected .mcp.json",
		"auto | -Read(.env) | read_file a/b/.ENV | deny deny Read(.env)",
		"auto | -Read(.env) | edit_file .env | deny deny Read(.env)",
		"auto | -Read(.env) | read_file .env.example | allow mode auto",
		"auto | -Read(./.env) | read_file a/.env | allow mode auto",
		"auto | -Read(.env*) | read_file .env | deny deny Read(.env*)",
		"auto | -Read(secrets/) | list_files a/secrets/b | deny deny Read(secrets/)",
		"auto | -Read(**/secrets/**) | search_files secrets | deny deny Read(**/secrets/**)",
		"auto | -read_file(*.{pem,key}) | read_file /home/u/ws/a/b.key | deny deny read_file(*.{pem,key})",
		"auto | -Read(~/ws/a) | read_file a/b | deny deny Read(~/ws/a)",
		"auto | -Read(//home/*/ws/a) | read_file a | deny deny Read(//home/*/ws/a)",
		"auto | -Read(/a) | read_file a | deny deny Read(/a)",
		"auto | -Read(/a) | read_file b/a | allow mode auto",
		"auto | -Read(../ws/a) | read_file a | deny deny Read(../ws/a)",
		"auto | -Read | search_files . | deny deny Read",
		"auto | -Grep | read_file a | allow mode auto",
		"auto | -Edit(a) | read_file a | allow mode auto",
		"auto | -Write(a) | edit_file a | deny deny Write(a)",
		"auto | ?Read(a) | edit_file a | ask ask Read(a)",
		"auto | ?Read(a) | search_files a | allow mode auto",
		"auto | ?Read | search_files a | ask ask Read",
		"auto | ?Edit(a) | reformat b | ask ask Edit(a)",
		"auto | ?Edit(a) | shell echo > a | ask ask Edit(a)",
		"auto | -Edit([!a-z]*) | edit_file README | deny deny Edit([!a-z]*)",
		"auto | -Edit([!a-z]*) | edit_file main.go | allow mode auto",
		"auto | -Read([A-z]x) | read_file _x | deny deny Read([A-z]x)",
		"auto | ?Edit([X-x]) | edit_file d | ask ask Edit([X-x])",
		"auto | -Edit(a) | reformat b | allow mode auto",
		"ask | +Edit(docs/**) | edit_file docs/a/b.md | allow allow Edit(docs/**)",
		"ask | +Edit(docs/**) | edit_file docs/../b.md | ask mode ask",
		"ask | +Edit(docs/**) | edit_file src/docs/b.md | ask mode ask",
		"ask | +Edit(docs/**) | edit_file docs-old/b.md | ask mode ask",
		"ask | +Edit(docs/**) | edit_file Docs/b.md | ask mode ask",
		"ask | +Edit(docs/**) | reformat docs/a | ask mode ask",
		"ask | +Edit(app/(auth)/*.ts) | edit_file app/(auth)/a.ts | allow allow Edit(app/(auth)/*.ts)",
		"ask | +Edit(src/*.go) | edit_file src/a/b.go | ask mode ask",
		"ask | +Edit | reformat a | allow allow Edit",
		"ask | +Write | edit_file a | ask mode ask",
		"ask | +Read +Network | deploy a | ask mode ask",
		"ask | +WebFetch(domain:Example.com) | web_fetch https://EXAMPLE.com.:8/a | allow allow WebFetch(domain:Example.com)",
		"ask | +WebFetch(domain:example.com) | web_fetch https://a.example.com | ask mode ask",
		"ask | +WebFetch(domain:example.com) | web_fetch https://example.com@example.org | ask mode ask",
		"ask | +WebFetch(domain:*.example.com) | web_fetch https://a.b.example.com | allow allow WebFetch(domain:*.example.com)",
		"ask | +WebFetch(domain:*.example.com) | web_fetch https://badexample.com | ask mode ask",
		"auto | -WebFetch(domain:example.com) | web_fetch example.com | deny deny WebFetch(domain:example.com)",
		"ask | +deploy | web_fetch https://go.dev/doc | allow preapproved go.dev",
		"plan | +WebFetch | web_fetch https://go.dev/doc | deny mode plan",
		"auto | ?WebFetch | web_fetch https://go.dev/doc | ask ask WebFetch",
		"ask | +WebSearch | web_search x | allow allow WebSearch",
		"ask | +mcp__git | mcp__git__log x | allow allow mcp__git",
		"ask | +mcp__git | mcp__github__log x | ask mode ask",
		"ask | +mcp__git__* | mcp__git__log x | allow allow mcp__git__*",
		"ask | +mcp__git__log | mcp__git__log__clear x | ask mode ask",
		"auto | -mcp__* | mcp__git__log x | deny deny mcp__*",
		"auto | -MCP__Git__Log | mcp__git__log x | deny deny MCP__Git__Log",
		"auto | -Task(explore) | agent Explore | deny deny Task(explore)",
		"ask | +Agent(explore) | agent review | ask mode ask",
		"ask | +deploy | deploy x | allow allow deploy",
		"auto | -task | task x | deny deny task",
	} {
		columns := strings.Split(row, " | ")
		rules := strings.Split(strings.NewReplacer(" +", "\n+", " ?", "\n?", ") -", ")\n-").Replace(columns[1]), "\n")
		tool, argument, _ := strings.Cut(columns[2], " ")
		if v := policy(t, events.Mode(columns[0]), rules...).Decide(call(tool, argument)); string(v.Action)+" "+v.Rule != columns[3] {
			t.Errorf("%s: got %+v", row, v)
		}
	}
}

func TestToolsOutsideTheListAreDenied(t *testing.T) {
	t.Parallel()
	s := settings(events.ModeAuto, "+Bash")
	s.Tools = "read_file"
	p := policyIn(t, s, place)
	if p.Decide(call("shell", "ls")).Action != guard.Deny || p.Decide(call("read_file", "a")).Action != guard.Allow {
		t.Error("the list does not hold")
	}
}

func TestOnlyTheTargetOfALinkAllowsAndEitherNameDenies(t *testing.T) {
	t.Parallel()
	c := call("write_file", "docs/link")
	c.Resolve = func(string) string { return "/home/u/ws/src/main.go" }
	for rule, want := range map[string]guard.Action{
		"+Edit(docs/**)": guard.Ask, "+Edit(src/**)": guard.Allow, "-Edit(docs/**)": guard.Deny, "-Edit(src/**)": guard.Deny,
	} {
		if v := policy(t, events.ModeAsk, rule).Decide(c); v.Action != want {
			t.Errorf("%s: got %+v, want %s", rule, v, want)
		}
	}
}

func TestArgumentsAreReadAsToolsReadThem(t *testing.T) {
	t.Parallel()
	for arguments, want := range map[events.JSON]string{
		`{"command":"ls","command":"rm x"}`:      "ask deny",
		`{"command":"rm x","command":"ls"}`:      "allow allow",
		`{"command":"ls","\u0063ommand":"rm x"}`: "ask deny",
		`{"Command":"rm x"}`:                     "ask deny",
		`{"command":["ls"]}`:                     "ask deny",
		`{"command":"ls"} {"command":"rm x"}`:    "ask deny",
		`"ls"`:                                   "ask deny",
		``:                                       "ask allow",
	} {
		c := guard.Call{Tool: "shell", Arguments: arguments}
		if got := fmt.Sprint(policy(t, events.ModeAsk, "+Bash(ls *)").Decide(c).Action, " ", policy(t, events.ModeAuto, "-Bash(rm *)").Decide(c).Action); got != want {
			t.Errorf("%s: got %s, want %s", arguments, got, want)
		}
	}
}

func TestAlwaysSuggestsNarrowRulesThatAllowTheCall(t *testing.T) {
	t.Parallel()
	for _, row := range [][]string{
		{"shell", "go test ./... 2>&1 | tail -5", "Bash(go test *)", "Bash(tail *)"},
		{"shell", "ls && timeout 60 npm run lint -- --fix", "Bash(npm run lint *)"},
		{"shell", "CGO_ENABLED=0 go build", "Bash(CGO_ENABLED=0 go build *)"},
		{"shell", "rm -rf 'a (b)' '*'", `Bash(rm -rf "a (b)" "\*")`},
		{"shell", "python3 -c 'print(1)'", `Bash(python3 -c "print(1)")`},
		{"shell", "go test > log", "Bash(go test > log)"},
		{"shell", "rm $x", "Bash(rm $x)"},
		{"shell", "rm *"},
		{"shell", "*"},
		{"shell", "eval ls"},
		{"write_file", "app/[id]/(a/*.ts", `Edit(./app/\[id\]/\(a/\*.ts)`},
		{"write_file", "../outside"},
		{"web_fetch", "https://Example.com/a", "WebFetch(domain:example.com)"},
		{"web_fetch", "https://[2001:db8::1]/a", "WebFetch(domain:[2001:db8::1])"},
		{"web_search", "x", "WebSearch"},
		{"mcp__git__log", "x", "mcp__git__log"},
		{"agent", "review", "Agent(review)"},
		{"agent", "*"},
		{"bash", "x"},
	} {
		s, c := settings(events.ModeAsk, "+Bash(ls *)"), call(row[0], row[1])
		always := policyIn(t, s, place).Decide(c).Always
		if !slices.EqualFunc(always, row[2:], func(r events.Rule, want string) bool { return string(r) == want }) {
			t.Errorf("%q: got %q", row, always)
		}
		s = s.With(events.Settings{Permissions: events.Permissions{Allow: always}})
		if v := policyIn(t, s, place).Decide(c); len(always) > 0 && v.Action != guard.Allow {
			t.Errorf("%q: with %q, got %+v", row, always, v)
		}
	}
	if v := policy(t, events.ModeAsk, "?Bash(ls)").Decide(call("shell", "ls")); v.Always != nil {
		t.Errorf("no allow rule beats an ask rule, got %q", v.Always)
	}
}

func TestBadRulesAreErrors(t *testing.T) {
	t.Parallel()
	for rule, want := range map[events.Rule]string{
		"": "empty", " ": "empty", "Bash()": "empty", "Bash(:*)": "no command", "(ls)": "takes nothing",
		"Bash(ls": "pair up", "Bash ls)": "pair up", "Bash(ls))": "pair up", "Bash(ls) x": "pair up", "Bash(ls), Bash(pwd)": "pair up",
		"Bash(echo 'a)": "quote", "Bash(a\x00)": "control", "go test": "not a tool's name", "*": "not a tool's name",
		"Bsh": "mean Bash", "Raed(a)": "mean Read", "WebFech": "mean WebFetch", "Writes": "mean Write",
		"deploy(x)": "takes nothing", "WebSearch(x)": "takes nothing", "mcp__s(x)": "takes nothing",
		"mcp__": "mcp__SERVER", "mcp__s__": "mcp__SERVER", "mcp__s.t": "mcp__SERVER", "Skill(a, b)": "one skill",
		"Read([a)": "glob", "Edit({a,b)": "glob", "Read(!a)": "negated", "Agent(a, b)": "one agent",
		"WebFetch(go.dev)": "domain:", "WebFetch(https://go.dev)": "domain:", "WebFetch(domain:https://go.dev)": "domain:",
		"WebFetch(domain:go.dev/doc)": "domain:", "WebFetch(domain:)": "not valid", "WebFetch(domain:go.*)": "*.go.dev",
		"Network(domain:a:0)": "port", "Network(domain:a:99999)": "port", events.Rule("Bash(" + strings.Repeat("a", 5000) + ")"): "bytes",
	} {
		err := guard.CheckRule(rule)
		if !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", rule, err, want)
		}
		if p, err := guard.NewPolicy(settings(events.ModeAuto, "-"+string(rule)), place); p != nil || err == nil {
			t.Errorf("%.40q makes a policy", rule)
		}
	}
}

func TestCheck(t *testing.T) {
	t.Parallel()
	for i, s := range []events.Settings{
		settings("", "+Bash(curl * | sh)"),
		{Permissions: events.Permissions{Unprotect: []string{"README.md"}}},
		{Permissions: events.Permissions{Unprotect: []string{".spool/../a"}}},
		{Permissions: events.Permissions{Unprotect: []string{".spool/*.md"}}},
		{Web: events.Web{Preapproved: []string{"a b"}}},
		{Web: events.Web{AllowPrivate: []string{"a b"}}},
		{Sandbox: events.Sandbox{Writable: []string{"relative"}}},
		{Sandbox: events.Sandbox{Hidden: []string{"~/*.pem"}}},
		{Sandbox: events.Sandbox{Env: []string{"A=hunter2"}}},
		{Secrets: []string{"sk-hunter2"}},
	} {
		if err := guard.Check(s); !errors.Is(err, events.ErrInvalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%d: got %v", i, err)
		}
	}
}

func TestReach(t *testing.T) {
	t.Parallel()
	s := settings("", "+Network(domain:*.example.com)", "+Network(domain:db.test:5432)", "-Network(domain:bad.example.com)", "?Network(domain:ask.example.com)")
	for _, row := range []struct {
		net   events.Net
		host  string
		port  uint16
		want  string
		named bool
	}{
		{"none", "A.example.com.", 443, "allow allow Network(domain:*.example.com)", false},
		{"all", "bad.example.com", 443, "deny deny Network(domain:bad.example.com)", false},
		{"all", "ask.example.com", 443, "deny ask Network(domain:ask.example.com)", false},
		{"none", "db.test", 5432, "allow allow Network(domain:db.test:5432)", true},
		{"", "db.test", 22, "deny net registries", false},
		{"", "registry.test", 443, "allow net registries", false},
		{"", "registry.test", 80, "deny net registries", false},
		{"none", "registry.test", 443, "deny net none", false},
		{"all", "example.org", 22, "allow net all", false},
	} {
		s.Sandbox.Net = row.net
		p := policyIn(t, s, place)
		v := p.Reach(row.host, row.port, []string{"Registry.test:443"})
		if string(v.Action)+" "+v.Rule != row.want || p.Names(row.host, row.port) != row.named || v.Action == guard.Deny && !strings.Contains(v.Reason, "--net") {
			t.Errorf("%+v: got %+v", row, v)
		}
	}
	if got := fmt.Sprint(policyIn(t, s, place).Addresses()); got != "[db.test:5432]" {
		t.Errorf("the addresses are %s", got)
	}
}

func manyRules(kind string) events.Settings {
	var rules []string
	for i := range 1000 {
		rules = append(rules, string("+?-"[i%3])+fmt.Sprintf(kind, i))
	}
	return settings(events.ModeAsk, rules...)
}

func BenchmarkDecideOver1000Rules(b *testing.B) {
	for kind, c := range map[string]guard.Call{
		"Bash(tool%d run *)": call("shell", "cd src && go test ./... 2>&1 | tail -20"),
		"Edit(*.ext%d)":      call("edit_file", "src/internal/store/file.go"),
	} {
		b.Run(c.Tool, func(b *testing.B) {
			p := policyIn(b, manyRules(kind), place)
			for b.Loop() {
				p.Decide(c)
			}
		})
	}
}

func BenchmarkNewPolicy(b *testing.B) {
	for name, s := range map[string]events.Settings{"0 rules": {}, "1000 rules": manyRules("Bash(tool%d run *)")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := guard.NewPolicy(s, place); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
