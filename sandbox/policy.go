package sandbox

import (
	"context"
	"path/filepath"

	"github.com/spool-runtime/spool/guard"
)

type policyKey struct{}

// WithPolicy returns a context under which a [Workspace] reads, lists, writes and
// edits only the files that the policy allows. The policy's place must come from [Locate].
func WithPolicy(ctx context.Context, policy *guard.Policy) context.Context {
	return context.WithValue(ctx, policyKey{}, policy)
}

// policyOf returns nil if ctx has no policy.
func policyOf(ctx context.Context) *guard.Policy {
	policy, _ := ctx.Value(policyKey{}).(*guard.Policy)
	return policy
}

// Resolve returns the absolute path, free of links, that a file name in a
// workspace leads to. The file need not exist, nor lie in the workspace.
func Resolve(workspace, name string) string {
	if !filepath.IsAbs(name) {
		// Join would take out a .. that follows a link.
		name = workspace + "/" + name
	}
	reached, _ := follow("/", nil, name) // using the name would fail in the same way
	return reached
}
