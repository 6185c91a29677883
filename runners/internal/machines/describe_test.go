package machines

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// maxShownText bounds a text in a scenario, in characters.
const maxShownText = 48

// unshown matches the paths that scenarios leave out. They change with every event, with the wording
// of the built-in prompt or with the machine, or they repeat what the event itself shows.
var unshown = regexp.MustCompile(`^(` + strings.Join([]string{
	`State\.(Seq|Updated|Created|Prompt|Settings\.Agent)`,
	`State\.Context\.(Tokens|PromptTokens|Count|Prefix\.(Head|Told|Tools|Relay|CacheKey|Sent))`,
	`State\.Context\.Task\.(Role|Run|Content)`,
	`State\.Request\.(Intent|Time)`,
	`State\.(Messages|Queued)\.(Seq|Index|Blocks|Model|Tool|CallID)`,
	`PromptBuilt\..*`,
	`SessionStarted\..*`,
	`SessionConfigured\..*`,
	`ModelRequested\.(Renderer|MaxTokens|Digest|Prefix|Verify\.Instruction)`,
	`CompactionCompleted\.(Before|After|Notes)`,
	`ToolFinished\.Duration`,
	`.*\.(Baseline|Blobs|Clock|Seed|Fingerprint|Context\.Notes)`,
}, "|") + `)$`)

var phases = map[projections.Phase]string{
	projections.Running: "running", projections.Orphaned: "orphaned", projections.Waiting: "waiting", projections.Woken: "woken", projections.Finished: "finished",
}

// node is a copy of a value without its zero fields: a text, or else the members of a struct or a list.
type node struct {
	text    string
	members []namedNode
	isList  bool
}

type namedNode struct {
	name string
	node
}

func describeState(s *projections.State) node { return describe("State", reflect.ValueOf(s).Elem()) }

func describePayload(data events.Payload) string {
	v := reflect.ValueOf(data)
	return describe(v.Type().Name(), v).String()
}

func describe(path string, v reflect.Value) node {
	if v.IsZero() || unshown.MatchString(path) {
		return node{}
	}
	if text, isLeaf := leafText(v); isLeaf {
		return node{text: text}
	}
	var n node
	switch v.Kind() {
	case reflect.Pointer:
		n = describe(path, v.Elem())
		if n.String() == "" {
			n.text = "{}"
		}
	case reflect.Slice:
		n.isList = true
		for i := range v.Len() {
			item := describe(path, v.Index(i))
			if item.String() == "" {
				item.text = fmt.Sprint(v.Index(i))
			}
			n.members = append(n.members, namedNode{fmt.Sprintf("[%d]", i), item})
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Anonymous {
				n.members = append(n.members, describe(path, value).members...)
			} else if field.IsExported() {
				n.members = append(n.members, namedNode{field.Name, describe(path+"."+field.Name, value)})
			}
		}
		n.members = slices.DeleteFunc(n.members, func(m namedNode) bool { return m.String() == "" })
	default:
		n.text = fmt.Sprint(v)
	}
	return n
}

func leafText(v reflect.Value) (text string, isLeaf bool) {
	switch value := v.Interface().(type) {
	case time.Time:
		return value.UTC().Format(time.TimeOnly), true
	case events.Instant:
		return value.Time().Format(time.TimeOnly), true
	case events.Hash:
		return "#", true
	case projections.Phase:
		return cmp.Or(phases[value], fmt.Sprint(value)), true
	case projections.Lease:
		return []string{"none", "held", "kept"}[value], true
	case events.JSON:
		return clip(string(value)), true
	}
	if v.Kind() != reflect.String {
		return "", false
	}
	// Paths are left whole, so that the name of the workspace can be taken out of them.
	text = v.String()
	if !strings.HasPrefix(text, "/") {
		text = clip(text)
	}
	if text == "" || strings.ContainsAny(text, " \n") {
		text = fmt.Sprintf("%q", text)
	}
	return text, true
}

// clip also ends a text before any path in it, since a part of the workspace's name could not be taken out.
func clip(text string) string {
	short, _, _ := strings.Cut(fmt.Sprintf("%.*s", maxShownText, text), " /")
	if short != text {
		return short + "…"
	}
	return text
}

func (n node) String() string {
	if len(n.members) == 0 {
		return n.text
	}
	parts := make([]string, len(n.members))
	for i, m := range n.members {
		parts[i] = m.String()
		if !n.isList {
			parts[i] = m.name + ":" + parts[i]
		}
	}
	if n.isList {
		return "[" + strings.Join(parts, " ") + "]"
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func (n node) member(name string) node {
	for _, m := range n.members {
		if m.name == name {
			return m.node
		}
	}
	return node{}
}

// changes returns a line for each part of after that differs from before. A part that has become zero is shown as "-".
func changes(path string, before, after node) (lines []string) {
	if before.String() == after.String() {
		return nil
	}
	shrinks := after.isList && len(after.members) < len(before.members)
	isNew := len(before.members) == 0 && path != ""
	if len(after.members) == 0 || shrinks || isNew {
		return []string{strings.TrimPrefix(path, ".") + " = " + cmp.Or(after.String(), "-")}
	}
	var seen []string
	for _, m := range slices.Concat(after.members, before.members) {
		if slices.Contains(seen, m.name) {
			continue
		}
		seen = append(seen, m.name)
		below := path + m.name
		if !after.isList {
			below = path + "." + m.name
		}
		lines = append(lines, changes(below, before.member(m.name), after.member(m.name))...)
	}
	return lines
}
