package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

// list appends an item to one of the lists in the settings. Unlike other
// settings, these add up over all sources, so that no flag drops a file's rule.
type list func(s *events.Settings, item string) error

// lists has them by their keys, spelled as flags. Those that are not flags come only from files.
var lists = map[string]list{
	"allow":             rules(func(s *events.Settings) *[]events.Rule { return &s.Permissions.Allow }),
	"ask":               rules(func(s *events.Settings) *[]events.Rule { return &s.Permissions.Ask }),
	"deny":              rules(func(s *events.Settings) *[]events.Rule { return &s.Permissions.Deny }),
	"unprotect":         texts(func(s *events.Settings) *[]string { return &s.Permissions.Unprotect }),
	"secrets":           variable,
	"publish":           port,
	"sandbox.env":       texts(func(s *events.Settings) *[]string { return &s.Sandbox.Env }),
	"sandbox.writable":  texts(func(s *events.Settings) *[]string { return &s.Sandbox.Writable }),
	"sandbox.readable":  texts(func(s *events.Settings) *[]string { return &s.Sandbox.Readable }),
	"sandbox.hidden":    texts(func(s *events.Settings) *[]string { return &s.Sandbox.Hidden }),
	"web.preapproved":   texts(func(s *events.Settings) *[]string { return &s.Web.Preapproved }),
	"web.allow-private": texts(func(s *events.Settings) *[]string { return &s.Web.AllowPrivate }),
}

func texts[T ~string](field func(*events.Settings) *[]T) list {
	return func(s *events.Settings, item string) error {
		to := field(s)
		*to = append(*to, T(item))
		return nil
	}
}

// rules refuses the spaces that come with text copied from a web page: a deny rule with one looks right and matches nothing.
func rules(field func(*events.Settings) *[]events.Rule) list {
	return func(s *events.Settings, item string) error {
		if strings.ContainsAny(item, "\u00a0\u200b\ufeff") {
			return fmt.Errorf("rule %.120q holds a no-break or zero-width space: type it again, or write * in its place", item)
		}
		return texts(field)(s, item)
	}
}

func port(s *events.Settings, item string) error {
	n, err := strconv.ParseUint(item, 10, 16)
	if err != nil || n == 0 {
		return fmt.Errorf("%.80q is not a port: give a number from 1 to 65535", item)
	}
	s.Sandbox.Publish = append(s.Sandbox.Publish, uint16(n))
	return nil
}

func variable(s *events.Settings, item string) error {
	s.Secrets = append(s.Secrets, item)
	return checkVariable(item)
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// checkVariable does not quote the text, which may be the secret itself.
func checkVariable(name string) error {
	if !variableName.MatchString(name) {
		return errors.New("this is not the name of an environment variable: give a name such as DEPLOY_TOKEN, and not its value")
	}
	return nil
}

// add checks the item by itself, so that a fault is reported at its own place.
func (l list) add(s *events.Settings, item string) error {
	var alone events.Settings
	if item = strings.TrimSpace(item); item == "" {
		return errors.New("it is empty: give a value")
	}
	if err := l(&alone, item); err != nil {
		return err
	}
	return cmp.Or(check(alone), l(s, item))
}

func check(s events.Settings) error { return cmp.Or(s.Validate(), guard.Check(s)) }

const trustFlag = "trust"

func (c *Config) declareGuard() {
	f, s := c.RunFlags, &c.Settings
	repeatable := func(name, usage string) {
		f.Var(value{func(item string) error { return lists[name].add(s, item) }}, name, usage+"; may be repeated")
	}
	repeatable("allow", "run the calls that `RULE` matches without asking, such as 'Bash(go test *)'")
	repeatable("ask", "ask before the calls that `RULE` matches, also in mode auto")
	repeatable("deny", "refuse the calls that `RULE` matches, in every mode")
	f.Var(Word(&s.Permissions.OnAsk, func(v events.OnAsk) error {
		return events.Settings{Permissions: events.Permissions{OnAsk: v}}.Validate()
	}),
		"on-ask", "`ACTION` for a call that needs an approval: wait, or deny for unattended runs (default wait)")
	f.BoolVar(&s.Permissions.Trusted, trustFlag, false, "let the project's files run commands and grant rights, in this session only")
	f.BoolVar(&s.Permissions.SkipHooks, skipHooksFlag, false, "go on without the hooks that cannot be run: an untrusted project's, and kinds that Spool does not have")
	f.VarPF(noSandbox{&s.Sandbox.Confine}, "no-sandbox", "", "run commands unconfined, with all your rights").NoOptDefVal = "true"
	f.Var(Word(&s.Sandbox.Net, func(v events.Net) error { return events.Settings{Sandbox: events.Sandbox{Net: v}}.Validate() }),
		"net", "`HOSTS` that commands can reach: none, registries or all (default registries)")
	repeatable("publish", "show a `PORT` of the sandbox on this machine's loopback")
	limit := func(flag pflag.Value) pflag.Value {
		return value{func(text string) error {
			if err := flag.Set(text); err != nil {
				return err
			}
			return events.Settings{Sandbox: s.Sandbox}.Validate()
		}}
	}
	f.Var(limit(sizeUpTo(&s.Sandbox.Memory, maxSandboxMemory)), "sandbox-memory", "a session's commands use at most this `SIZE` of memory together (default: half of the machine's)")
	f.Var(limit(Positive(&s.Sandbox.Processes)), "sandbox-processes", "a session's commands have at most `N` processes and threads together (default 4096, or 64 for each core if that is more)")
}

const maxSandboxMemory = 1 << 50

type noSandbox struct{ confine *events.Switch }

func (n noSandbox) Set(text string) error {
	off, err := guard.ParseBool(text)
	if *n.confine = events.On; off {
		*n.confine = events.Off
	}
	return err
}
func (noSandbox) String() string { return "" }
func (noSandbox) Type() string   { return "bool" }

// NoSandbox reports whether the user has turned the sandbox off. A project cannot do so for the sessions of others.
func (c *Config) NoSandbox() bool {
	return c.Settings.Sandbox.Confine == events.Off && c.sources["no-sandbox"] != fromProject
}
