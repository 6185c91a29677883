package cli

import (
	"github.com/spf13/pflag"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

// policyFlags are the flags of [declarePolicy], for [config.FromEnvironment].
var policyFlags = []string{"allow-unconfined", "allow-git-login", "workspace-root"}

// declarePolicy adds the flags with which an operator says what clients may do to this machine.
func declarePolicy(flags *pflag.FlagSet, policy *runners.ClientPolicy) {
	flags.BoolVar(&policy.Unconfined, "allow-unconfined", false, "let the clients of an external server run commands outside the sandbox, with this process's keys")
	flags.BoolVar(&policy.GitLogin, "allow-git-login", false, "let those clients clone whatever this user's SSH keys and credential helpers can read")
	flags.Var(config.PathList(&policy.Workspaces), "workspace-root", "let those clients work only in directories under `DIR`; may be repeated")
}

// withOwnSettings lets sessions have what the operator's own configuration has.
func (a *app) withOwnSettings(policy runners.ClientPolicy, settings events.Settings) runners.ClientPolicy {
	policy.Settings, policy.Roots = settings, a.config.Roots()
	if a.config.Trusted() {
		policy.Project = a.dir
	}
	return policy
}
