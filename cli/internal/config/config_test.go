package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
)

// sources is what a test gives to [Config.Resolve].
type sources struct {
	flags         []string
	env           map[string]string
	project, user string
	trusted       bool
	// files are further files, under the home directory.
	files map[string]string
}

// resolved is the outcome, with the home directory that it was reached in.
type resolved struct {
	*Config
	home     string
	warnings []string
	err      error
}

func resolve(t *testing.T, s sources) resolved {
	t.Helper()
	r := resolved{Config: New(), home: t.TempDir()}
	variables, _ := r.environment()
	for _, e := range variables {
		t.Setenv(e.origin, "")
	}
	t.Setenv("HOME", r.home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("XDG_DATA_HOME", "")
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	for name, value := range s.env {
		t.Setenv(name, value)
	}
	for dir, text := range map[string]string{"project/.spool": s.project, ".config/spool": s.user} {
		dir = filepath.Join(r.home, dir)
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range s.files {
		name = filepath.Join(r.home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if s.trusted {
		if err := UserProjects().Trust(t.Context(), filepath.Join(r.home, "project")); err != nil {
			t.Fatal(err)
		}
	}
	r.RunFlags.AddFlagSet(r.StoreFlags)
	if err := r.RunFlags.Parse(s.flags); err != nil {
		t.Fatal(err)
	}
	r.err = r.Resolve(filepath.Join(r.home, "project"), func(text string) { r.warnings = append(r.warnings, text) })
	return r
}

func TestPrecedence(t *testing.T) {
	r := resolve(t, sources{
		flags:   []string{"--model", "openai/flag"},
		env:     map[string]string{"SPOOL_MODEL": "openai/env", "SPOOL_MAX_TURNS": " 2 "},
		project: "model: openai/project\nmax_turns: 3\nmax_tokens: 3\nmax_attempts:\n",
		user:    "model: openai/user\nmax_turns: 4\nmax_tokens: 4\nmax_attempts: 4\n",
	})
	want := events.Settings{Model: "openai/flag", MaxTurns: 2, MaxTokens: 3, MaxAttempts: 4}
	if r.err != nil || !r.Settings.Equal(want) || !r.Flagged.Equal(events.Settings{Model: "openai/flag"}) {
		t.Errorf("got %+v, of which flagged %+v (%v)", r.Settings, r.Flagged, r.err)
	}
}

func TestDataDirectory(t *testing.T) {
	for want, s := range map[string]sources{
		"~/.local/share/spool": {env: map[string]string{"XDG_DATA_HOME": "relative/is/ignored"}},
		"/xdg/spool":           {env: map[string]string{"XDG_DATA_HOME": "/xdg"}},
		"~/store":              {user: "data: ~/store"},
		"~/.config/spool/near": {user: "data: near"},
		"here":                 {env: map[string]string{"SPOOL_DATA": "here"}},
	} {
		r := resolve(t, s)
		want = strings.Replace(want, "~", r.home, 1)
		if r.err != nil || r.Data != want {
			t.Errorf("got %s (%v), want %s", r.Data, r.err, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "mode: plan\nmax_turns: 1200\nidle_timeout: 90s\n"
	want := events.Settings{Mode: events.ModePlan, MaxTurns: 1200, IdleTimeout: 90 * time.Second}
	for name, text := range map[string]string{
		"byte order mark":    "\ufeff" + plain,
		"CRLF":               strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                 strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16":             "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"markers":            "%YAML 1.2\n---\n# comment\n" + plain + "...\n",
		"indented":           "  mode: plan  \n\n  max_turns: 1200 # many\n  idle_timeout: 90s",
		"spelling":           "Mode: Plan\nmax-turns: 1_200\nIDLE_TIMEOUT: 1m 30S\n",
		"JSON":               `{"mode": "plan", "max_turns": "1200", "idle_timeout": '90s'}`,
		"pasted from a page": strings.ReplaceAll(plain, " ", "\u00a0"),
		"block scalar":       "mode: >\n  plan\nmax_turns: 1200\nidle_timeout: 90s\n",
	} {
		if r := resolve(t, sources{user: text}); r.err != nil || !r.Settings.Equal(want) {
			t.Errorf("%s: got %+v (%v)", name, r.Settings, r.err)
		}
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"\n\nmodell: x":                         `config.yaml:3: "modell" is not a known key`,
		"\r\n\r\nmodell: x":                     `config.yaml:3: "modell" is not a known key`,
		"max_turns: 1\nmax-turns: 2":            `config.yaml:2: "max-turns" is also set on line 1`,
		"mode: [plan]":                          `config.yaml:1: "mode" needs one plain value`,
		"max_turns: -1":                         "not a whole number above 0",
		"idle_timeout: 90":                      "write it like 90s",
		"model: sonnet":                         "PROVIDER/NAME",
		"- mode":                                "config.yaml:1: this is not a setting",
		"mode: plan\nnats: 'nats://u:pw":        "config.yaml:2: ",
		strings.Repeat("#", 257<<10):            "at most 256 KiB",
		"a: " + strings.Repeat("[", 9000):       ":1: this is nested over 16 deep",
		strings.Repeat("- ", 9000):              ":1: this is nested over 16 deep",
		strings.Repeat("a: ", 9000):             ":1: this is nested over 16 deep",
		strings.Repeat("a", 300) + ": b":        ":1: a key is over 256 bytes",
		"allow: [" + strings.Repeat("a,", 9000): ":1: the file has over 16384",
	} {
		// The flag shows that an entry is checked even when it is overridden.
		err := resolve(t, sources{user: text, flags: []string{"--max-turns", "5"}}).err
		if !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "u:pw") {
			t.Errorf("%.40q gives %v, want %s", text, err, want)
		}
	}
}
