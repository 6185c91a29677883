package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

// accepts fails unless spool knows a command line's command and flags, which it parses before it gives help.
func (m machine) accepts(t *testing.T, args []string) {
	t.Helper()
	name := slices.DeleteFunc(slices.Clone(args[:min(2, len(args))]), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	contains(t, run(t, 0, m.command(t, filepath.Join(m.root, "spool"), append(args, "--help")...)), "Usage:\n  spool "+strings.Join(name, " "))
}

func TestConfigureKeepsWhatExists(t *testing.T) {
	need(t, "openssl")
	dir := filepath.Join(t.TempDir(), "my cluster")
	read := func(name string) string { return string(must(os.ReadFile(filepath.Join(dir, name)))) }
	run(t, 0, exec.Command("./configure", dir, "--server", "nats.example"))
	authority, key := read("authority/users.key"), read("namespaces/default/client/tls.key")
	run(t, 0, exec.Command("./configure", dir, "--server", "nats.example", "--namespace", "2nd"))
	if read("authority/users.key") != authority || read("namespaces/default/client/tls.key") != key {
		t.Error("a second run replaced a key")
	}
	contains(t, read("nats/accounts.conf"), "CN=runner,OU=default", "CN=runner,OU=2nd")
	if mode := must(os.Stat(filepath.Join(dir, "authority/users.key"))).Mode(); mode&0o077 != 0 {
		t.Errorf("the authority's key has mode %s", mode)
	}
	m := newMachine(t)
	valid := m.command(t, filepath.Join(m.root, "nats-server"), "-t", "--config", "nats-0.conf")
	valid.Dir = filepath.Join(dir, "nats")
	run(t, 0, valid)

	for args, want := range map[string]string{
		"--server a --server b":         "1, 3 or 5",
		"--server tls://a":              "is not HOST",
		"--server a --namespace SYS":    "cannot name a namespace",
		"--server a --namespace ../b":   "cannot name a namespace",
		"--server a --storage infinite": "is not a size",
		"--server":                      "needs a value",
	} {
		contains(t, run(t, 2, exec.Command("./configure", append([]string{dir}, strings.Fields(args)...)...)), want)
	}
}

func TestChart(t *testing.T) {
	need(t, "helm")
	m := newMachine(t)
	helm := func(status int, args ...string) string {
		return run(t, status, m.command(t, "helm", append(args, must(filepath.Abs("helm/spool")))...))
	}
	helm(0, "lint", "--strict", "--set", "image=spool")
	contains(t, helm(1, "template"), "set image")

	var components []string
	for document := range strings.SplitSeq(helm(0, "template", "spool", "--set", "image=spool,relay.metadataOnly=true,runner.roles={agent,source},runner.allowUnconfined=true"), "\n---\n") {
		var object struct {
			Spec struct {
				Template struct {
					Spec struct {
						Containers []struct {
							Name, Image string
							Args        []string
						}
					}
				}
			}
		}
		check(t, yaml.Unmarshal([]byte(document), &object))
		for _, container := range object.Spec.Template.Spec.Containers {
			components = append(components, container.Name)
			if container.Image == "spool" {
				m.accepts(t, container.Args)
			}
			if strings.Contains(document, "spool-admin") != (container.Name == "init") {
				t.Errorf("%s has the wrong role", container.Name)
			}
		}
	}
	slices.Sort(components)
	if !slices.Equal(components, []string{"init", "nats", "relay", "runner", "serve"}) {
		t.Errorf("the chart runs %v", components)
	}

	if strings.Contains(helm(0, "template", "--set", "image=spool"), "--allow-unconfined") {
		t.Error("by default a client can leave the sandbox")
	}
	contains(t, helm(0, "template", "--set", "image=spool,runner.config.sandbox.env={CI_TOKEN}"), `config.yaml: "sandbox:\n  env:\n  - CI_TOKEN"`)

	restricted := helm(0, "template", "--set", "image=spool,runner.sandbox=false,nats.enabled=false,nats.url=tls://elsewhere:4222,init.enabled=false")
	contains(t, restricted, "--no-sandbox", "tls://elsewhere:4222")
	if found := regexp.MustCompile(`Unconfined|Unmasked|StatefulSet|spool-admin`).FindString(restricted); found != "" {
		t.Errorf("a release with no sandbox, servers or init has %s", found)
	}
}

func TestCompose(t *testing.T) {
	need(t, "docker-compose")
	m := newMachine(t)
	cmd := m.command(t, "docker-compose", "--file", must(filepath.Abs("compose.yaml")), "config")
	cmd.Env = append(cmd.Env, "CLUSTER_USER=1000:1000")
	var project struct {
		Services map[string]struct{ Command []string }
	}
	check(t, yaml.Unmarshal([]byte(run(t, 0, cmd)), &project))
	for _, name := range []string{"init", "runner", "serve", "relay"} {
		if command := project.Services[name].Command; len(command) == 0 {
			t.Errorf("service %s has no command", name)
		} else {
			m.accepts(t, command)
		}
	}
}

func TestUnits(t *testing.T) {
	need(t, "systemd-analyze")
	m := newMachine(t)
	args := []string{"verify"}
	for _, name := range []string{"nats", "runner", "serve", "relay"} {
		name = "spool-" + name + "@.service"
		unit := string(must(os.ReadFile(filepath.Join("systemd", name))))
		if _, rest, found := strings.Cut(unit, "ExecStart=/usr/local/bin/spool "); found {
			m.accepts(t, strings.Fields(rest[:strings.IndexAny(rest, "$\n")]))
		}
		args = append(args, filepath.Join(m.root, name))
		check(t, os.WriteFile(args[len(args)-1], []byte(strings.ReplaceAll(unit, "/usr/local/bin", m.root)), 0o644))
	}
	// An unknown key is only a warning, and the machine's own units may have some too.
	if out := run(t, 0, m.command(t, "systemd-analyze", args...)); strings.Contains(out, "spool-") {
		t.Error(out)
	}
}
