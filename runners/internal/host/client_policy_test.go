package host

import (
	"errors"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/inference"
	"github.com/spool-runtime/spool/runners/internal/toolbox"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/tools"
)

// externalHost is a runner's on an external server. confinement is what it finds of a sandbox.
func externalHost(t *testing.T, confinement error) *Host {
	t.Helper()
	models, err := inference.NewModels(map[events.ModelRef]model.Model{"test/m": model.Func(nil)}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	registry, err := toolbox.New(tools.Builtin(), false)
	if err != nil {
		t.Fatal(err)
	}
	k := New(models, registry)
	t.Cleanup(k.Close)
	k.Data, k.External = t.TempDir(), true
	k.confinement = func() (string, error) { return "test", confinement }
	return k
}

func TestAMachineWithNoSandboxRunsNoCommandForAClient(t *testing.T) {
	k := externalHost(t, errors.New("no Landlock"))
	for _, mode := range []events.Mode{events.ModePlan, events.ModeAsk, events.ModeEdits, events.ModeAuto} {
		s := &projections.State{Workspace: events.Text(t.TempDir()), Settings: events.Settings{Model: "test/m", Mode: mode}}
		_, err := k.guardUnder(&ClientPolicy{}, s)
		if lack := k.MissingCapability(s, &ClientPolicy{}); !strings.Contains(lack, "no Landlock") || err == nil {
			t.Errorf("in mode %s the reason is %q, and the guard gives %v", mode, lack, err)
		}
		if lack := k.MissingCapability(s, &ClientPolicy{Unconfined: true}); (lack != "") != (mode == events.ModeAuto) {
			t.Errorf("in mode %s, where the operator allows it, the reason is %q", mode, lack)
		}
		s.Settings.Tools = "read_file"
		if lack := k.MissingCapability(s, &ClientPolicy{}); lack != "" {
			t.Errorf("in mode %s a session that starts no command is refused: %s", mode, lack)
		}
	}
}

// A name says nothing of its address, so the proxy asks the policy once it has found that to be private.
func TestOnlyTheOperatorsRuleOpensAPrivateHost(t *testing.T) {
	k := externalHost(t, nil)
	rule := events.Settings{Permissions: events.Permissions{Allow: []events.Rule{"Network(domain:db.test:5432)"}}}
	s := &projections.State{Workspace: events.Text(t.TempDir()), Settings: rule}
	for name, test := range map[string]struct {
		policy *ClientPolicy
		want   bool
	}{
		"the client's rule alone": {&ClientPolicy{}, false},
		"the operator's too":      {&ClientPolicy{Settings: rule}, true},
		"the embedded store":      {nil, true},
	} {
		g, err := k.guardUnder(test.policy, s)
		if err != nil {
			t.Fatal(err)
		}
		if got := g.Policy.Names("db.test", 5432); got != test.want {
			t.Errorf("with %s the host may be private: %v", name, got)
		}
	}
}

func TestACredentialIsBoundWhateverTheSpelling(t *testing.T) {
	k := externalHost(t, nil)
	t.Setenv("SPOOL_CREDENTIAL_FORGE_HOSTS", "Git.Forge.Test, other.test:8443\r\nhttp://plain.test")
	for address, want := range map[string]bool{
		"https://git.forge.test/a.git":     true,
		"https://GIT.forge.test:443/a.git": true,
		"https://other.test:8443/a":        true,
		"http://plain.test:80/a":           true,

		"http://git.forge.test/a.git":               false,
		"https://git.forge.test:8443/a.git":         false,
		"https://other.test/a":                      false,
		"https://sub.git.forge.test/a.git":          false,
		"https://git.forge.test.evil.test/a.git":    false,
		"https://git.forge.test@evil.test/a.git":    false,
		"https://evil.test@git.forge.test/a.git":    false,
		"https://git.forge.test#@evil.test/a.git":   false,
		`https://git.forge.test\@evil.test/a.git`:   false,
		"https://git.forge.test%2eevil.test/a.git":  false,
		"https://evil.test/git.forge.test/a.git":    false,
		"https://evil.test?https://git.forge.test/": false,
		"https:git.forge.test/a.git":                false,
		"https:///git.forge.test/a.git":             false,
		"https::https://evil.test/a.git":            false,
		"git.forge.test:a.git":                      false,
		"ssh://git.forge.test/a.git":                false,
	} {
		if err := k.checkBinding("forge", address); (err == nil) != want {
			t.Errorf("%s gave %v", address, err)
		}
	}

	t.Setenv("SPOOL_CREDENTIAL_FORGE_HOSTS", "git.forge.test/team")
	if err := k.checkBinding("forge", "https://git.forge.test/team/a.git"); err == nil || !strings.Contains(err.Error(), "not a host") {
		t.Errorf("an entry with a path, which would bind nothing, gave %v", err)
	}
	k.External = false
	if err := k.checkBinding("unlisted", "https://any.test/a.git"); err != nil {
		t.Errorf("on the embedded store a credential with no list gave %v", err)
	}
}
