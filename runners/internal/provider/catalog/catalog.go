// Package catalog knows the windows, output limits, capabilities, prices and
// retirement dates of models. Its data is generated from public sources: see generate.py.
//
// It does no I/O, and imports only events.
package catalog

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spool-runtime/spool/events"
)

//go:generate python3 generate.py

//go:embed models.json
var file []byte

// Thinking says how a model decides how much to think. It is empty for a model that does not think.
type Thinking string

// The ways to think.
const (
	// Adaptive models decide by themselves, guided by an effort.
	Adaptive Thinking = "adaptive"
	// Budgeted models think only if they are given a number of tokens for it.
	Budgeted Thinking = "budget"
)

// Entry is what the catalog has on a model.
type Entry struct {
	Window    int           `json:"window"`
	MaxOutput int           `json:"max_output"`
	Prices    events.Prices `json:"prices"`
	Long      events.Tier   `json:"long"`
	Thinking  Thinking      `json:"thinking"`
	// Efforts lists the levels that the model has, from the lowest.
	Efforts []events.Effort `json:"efforts"`
	Vision  bool            `json:"vision"`
	PDF     bool            `json:"pdf"`
	// Retires is the day on which the provider stops serving the model, as YYYY-MM-DD, if it has named one.
	Retires string `json:"retires"`
}

// Retired reports whether the provider has stopped serving the model.
func (e Entry) Retired(now time.Time) bool {
	return e.Retires != "" && e.Retires <= now.UTC().Format(time.DateOnly)
}

type contents struct {
	Examples map[string]events.ModelRef `json:"examples"`
	Models   map[events.ModelRef]Entry  `json:"models"`
}

var load = sync.OnceValue(func() (c contents) {
	if err := json.Unmarshal(file, &c); err != nil {
		panic("models.json is not what generate.py writes: " + err.Error())
	}
	return c
})

// Models returns the names of all entries, sorted.
func Models() []events.ModelRef { return slices.Sorted(maps.Keys(load().Models)) }

// Example returns a current model of anthropic, openai, gemini or deepseek, for messages and docs.
func Example(provider string) events.ModelRef { return load().Examples[provider] }

// Find returns the entry that serves a model: its own, its family's, or the one that it has at its maker.
func Find(ref events.ModelRef) (Entry, bool) {
	for _, name := range slices.Concat(namesOf(ref), namesOf(atMaker(ref))) {
		if entry, ok := load().Models[name]; ok {
			return entry, true
		}
	}
	return Entry{}, false
}

// hosted matches the models that only their makers run, under the names that gateways and clouds give them.
var hosted = regexp.MustCompile(`(?:^|[/.])(claude|gpt|gemini)(-[\w.-]+?)(?:-v\d:\d|@\d+)?$`)

// atMaker returns the name that a model has at its maker, or "".
func atMaker(ref events.ModelRef) events.ModelRef {
	switch match := hosted.FindStringSubmatch(ref.Name()); {
	case match == nil:
		return ""
	case match[1] == "claude":
		return events.ModelRef("anthropic/claude" + strings.ReplaceAll(match[2], ".", "-"))
	case match[1] == "gpt":
		return events.ModelRef("openai/gpt" + match[2])
	default:
		return events.ModelRef("gemini/gemini" + match[2])
	}
}

// snapshot is the only suffix that a family's entry covers. Any other, such as
// -mini or .9, names another model with another price.
var snapshot = regexp.MustCompile(`-(latest|20\d{6}|20\d\d-\d\d-\d\d)$`)

// namesOf returns the names whose entries serve a model, the closest first.
func namesOf(ref events.ModelRef) []events.ModelRef {
	var names []events.ModelRef
	for _, name := range slices.Compact([]string{string(ref), snapshot.ReplaceAllString(string(ref), "")}) {
		names = append(names, events.ModelRef(name))
		if model, ok := strings.CutPrefix(name, "openai-responses/"); ok {
			names = append(names, events.ModelRef("openai/"+model))
		}
	}
	return names
}

// Profile returns what is known of a model, with Model set to ref, or else the
// zero Profile. The window, the output limit and the prices are found apart, each in the user's
// own entries first and then in the catalog. Of two entries for one name, the later wins.
func Profile(ref events.ModelRef, own []events.Profile) events.Profile {
	var found events.Profile
	for _, name := range namesOf(ref) {
		for _, entry := range slices.Backward(own) {
			if entry.Model == name {
				found = complete(found, entry)
			}
		}
	}
	if ref.IsRecording() || ref.Provider() == "ollama" {
		found = complete(found, events.Profile{Priced: true})
	} else if entry, ok := Find(ref); ok {
		p := entry.Prices
		found = complete(found, events.Profile{
			Window: entry.Window, MaxOutput: entry.MaxOutput, Long: entry.Long,
			Priced: true, Input: p.Input, Output: p.Output, CacheRead: p.CacheRead, CacheWrite: p.CacheWrite,
		})
	}
	if !found.IsZero() {
		found.Model = ref
	}
	return found
}

// complete gives p the limits or the prices of entry, where p has none. A cache price of 0 means the input price.
func complete(p, entry events.Profile) events.Profile {
	p.Window, p.MaxOutput = cmp.Or(p.Window, entry.Window), cmp.Or(p.MaxOutput, entry.MaxOutput)
	if p.Priced || !entry.Priced {
		return p
	}
	p.Priced, p.Input, p.Output, p.Long = true, entry.Input, entry.Output, entry.Long
	p.CacheRead, p.CacheWrite = cmp.Or(entry.CacheRead, p.Input), cmp.Or(entry.CacheWrite, p.Input)
	long := &p.Long.Prices
	long.CacheRead, long.CacheWrite = cmp.Or(long.CacheRead, long.Input), cmp.Or(long.CacheWrite, long.Input)
	return p
}
