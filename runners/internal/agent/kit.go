package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/budget"
	"github.com/spool-runtime/spool/runners/internal/portable"
	"github.com/spool-runtime/spool/runners/internal/provider"
	"github.com/spool-runtime/spool/runners/internal/provider/catalog"
	"github.com/spool-runtime/spool/runners/internal/rundir"
	"github.com/spool-runtime/spool/runners/internal/shelf"
	"github.com/spool-runtime/spool/runners/internal/throttle"
	"github.com/spool-runtime/spool/runners/internal/workflow"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/tools"
	"github.com/spool-runtime/spool/sandbox"
	"github.com/spool-runtime/spool/sandbox/tree"
)

// Kit is the models and tools that a runner has.
type Kit struct {
	models   map[events.ModelRef]model.Model
	profiles []events.Profile
	memory   Memory
	tools    map[string]tools.Tool
	// specs starts with the own tools of the runtime, and ends with those that work on the session.
	specs []events.ToolSpec
	own   int
	// tracks says that some tool is checkpointed.
	tracks bool
	sites  sites
	// lent holds the servers of [Kit.Lend], by the root of their tree.
	lent sync.Map
	// engines holds the scripts of suspended workflows, which spares running them again from the start.
	engines *shelf.Shelf[events.SessionID, *workflow.Engine]
	copies  func() (*portable.Copies, error)
	runDirs func() (*rundir.Dirs, error)
	// confinement is [sandbox.Confinement], but in tests.
	confinement func() (string, error)

	// gates has the [throttle.Gate] of each provider that has been asked, by its name.
	gates sync.Map

	// Providers has the built-in providers and, once the runtime has replaced it, the user's.
	Providers *provider.Registry
	// Data is the directory whose cache of workspace content this machine's sessions share.
	Data string
	// NoSandbox, Private and Secrets are those of the runtime's configuration.
	NoSandbox bool
	Private   []string
	Secrets   map[string]string
	// External says that the store is on a server that others can send commands to. Its pools then have policies.
	External bool
	policies poolPolicies
	// Budget, if set, covers every model request.
	Budget *budget.Account
	// Indexes, if set, names what catalog_search can search.
	Indexes func(context.Context) ([]string, error)
	// Step, for tests, is called before each file operation of a checkpoint.
	Step func(op string) error
}

// NewKit checks what it is given. The built-in providers need no entry, and memory may be nil.
// With agents it adds the tools that start children and publish outputs.
func NewKit(models map[events.ModelRef]model.Model, profiles []events.Profile, list []tools.Tool, memory Memory, agents bool) (*Kit, error) {
	var delegators []tools.Tool
	if agents {
		delegators = childTools()
		list = slices.Concat(list, []tools.Tool{outputTool()}, delegators)
	}
	kit := &Kit{models: maps.Clone(models), profiles: slices.Clone(profiles), memory: memory, tools: map[string]tools.Tool{}, own: len(list)}
	kit.Providers, _ = provider.NewRegistry(nil, os.Getenv) // only the user's can be wrong
	kit.sites.all, kit.confinement = map[string]*site{}, sandbox.Confinement
	kit.engines = shelf.New[events.SessionID](idleEngines, engineLinger, (*workflow.Engine).Close)
	kit.runDirs = sync.OnceValues(func() (*rundir.Dirs, error) {
		data, err := kit.DataDir()
		return rundir.New(filepath.Join(data, "runs")), err
	})
	kit.copies = sync.OnceValues(func() (*portable.Copies, error) {
		data, err := kit.DataDir()
		if err != nil {
			return nil, err
		}
		return portable.Open(filepath.Join(data, "portable")), nil
	})
	for _, ref := range slices.Sorted(maps.Keys(models)) {
		if err := (events.Settings{Model: ref}).Validate(); err != nil {
			return nil, err
		}
		if models[ref] == nil {
			return nil, events.Invalidf("model %s is nil: give an implementation", ref)
		}
	}
	for _, profile := range profiles {
		if err := (events.Settings{Model: profile.Model, Profile: profile}).Validate(); err != nil {
			return nil, err
		}
	}
	for i, tool := range slices.Concat(list, sessionTools()) {
		spec, err := tool.Spec()
		if err != nil {
			return nil, err
		}
		if i < kit.own && i >= kit.own-len(delegators) {
			spec.Effect = events.EffectChild
		}
		if _, taken := kit.tools[spec.Name]; !taken {
			kit.tools[spec.Name] = tool
			kit.specs, kit.tracks = append(kit.specs, spec), kit.tracks || spec.Tracking != ""
		} else if i < kit.own {
			return nil, events.Invalidf("two tools are named %s: rename one", spec.Name)
		}
	}
	return kit, nil
}

// Model finds a model, or says what to set in order to have it.
func (k *Kit) Model(ref events.ModelRef) (model.Model, error) {
	if own, ok := k.models[ref]; ok {
		return own, nil
	}
	switch ref.Provider() {
	case "":
		return nil, events.Invalidf("no model is set: name one with --model PROVIDER/NAME")
	case events.RecordedProvider:
		return loadPlayback(ref)
	}
	client, err := k.Providers.Client(ref)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// ModelOf finds the model of the settings. Their fallbacks must be there too, or that would show only in an outage.
func (k *Kit) ModelOf(settings events.Settings) (model.Model, error) {
	if err := k.checkProviderHosts(settings); err != nil {
		return nil, err
	}
	llm, err := k.Model(settings.Model)
	if err != nil {
		return nil, err
	}
	for _, ref := range settings.Models()[1:] {
		if _, err := k.Model(ref); err != nil {
			return nil, fmt.Errorf("fallback model %s: %w; or go on with --fallback-model none", ref, err)
		}
	}
	return llm, nil
}

// checkProviderHosts refuses to send a session to another host than the one that its sender had for a provider.
func (k *Kit) checkProviderHosts(settings events.Settings) error {
	if len(settings.ProviderHosts) == 0 {
		return nil
	}
	for _, ref := range append(settings.Models(), settings.Web.DigestModel) {
		_, isOwn := k.models[ref]
		expected, here := settings.OriginOf(ref.Provider()), k.Providers.Origin(ref.Provider())
		if !isOwn && expected != "" && here != "" && here != expected {
			return events.Invalidf("the session expects provider %s at %s, and here it is at %s: give it that base_url here, "+
				"or resume the session with --model to take your own providers", ref.Provider(), expected, here)
		}
	}
	return nil
}

func (k *Kit) gate(name string) *throttle.Gate {
	gate, found := k.gates.Load(name)
	if !found {
		gate, _ = k.gates.LoadOrStore(name, throttle.New(k.Providers.MaxConcurrent(name)))
	}
	return gate.(*throttle.Gate)
}

// Known refuses a model that this runtime could never have. It needs no key, and passes the empty name.
func (k *Kit) Known(ref events.ModelRef) error {
	if _, own := k.models[ref]; own || ref == "" {
		return nil
	}
	if ref.Provider() == events.RecordedProvider {
		_, err := loadPlayback(ref)
		return err
	}
	return k.Providers.Check(ref)
}

// DataDir returns Data or, with none, a directory in the user's cache.
func (k *Kit) DataDir() (string, error) {
	if k.Data != "" {
		return filepath.Abs(k.Data)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(cache, "spool"), nil
}

// Tree opens a workspace for comparison. It never looks at the data directory.
func (k *Kit) Tree(root string, opts tree.Options) (*tree.Tree, error) {
	data, err := k.DataDir()
	if err != nil {
		return nil, err
	}
	// A fork's tree may be inside the data directory.
	for _, own := range []string{"nats", "projections", "runners", "forks", "builds", "runs", "worktrees", "portable"} {
		if dir := filepath.Join(data, own); !strings.HasPrefix(root, dir+string(filepath.Separator)) {
			opts.Exclude = append(opts.Exclude, dir)
		}
	}
	opts.Cache = cmp.Or(opts.Cache, filepath.Join(data, "cache"))
	return tree.Open(root, opts)
}

// Close ends the processes that sessions have left. It comes after every [Agent.Close].
func (k *Kit) Close() {
	k.sites.close()
	k.engines.Close()
	if k.Budget != nil {
		k.Budget.Close()
	}
}

// Profile returns a model's window and prices, as far as they are known.
func (k *Kit) Profile(ref events.ModelRef) events.Profile { return catalog.Profile(ref, k.profiles) }
