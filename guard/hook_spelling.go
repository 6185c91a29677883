package guard

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
)

// occasions has our names and Claude Code's, as [squeeze] spells them.
var occasions = map[string]events.Occasion{
	"sessionstart": events.OnSessionStart,
	"beforetool":   events.OnBeforeTool, "pretooluse": events.OnBeforeTool,
	"aftertool": events.OnAfterTool, "posttooluse": events.OnAfterTool,
	"beforecompaction": events.OnBeforeCompaction, "precompact": events.OnBeforeCompaction,
	"runend": events.OnRunEnd, "stop": events.OnRunEnd,
}

// hookTools has the tools that a hook can name, each with Claude Code's names for it.
var hookTools = map[string][]string{
	readTool: {"read"}, writeTool: {"write"}, editTool: {"edit", "multiedit"}, listTool: {"glob", "ls"}, searchTool: {"grep"},
	shellTool: {"bash"}, shellOutputTool: {"bashoutput"}, shellKillTool: {"killshell", "killbash"},
	fetchTool: nil, webSearchTool: nil, "skill": nil, "remember": nil, "recall": nil,
	agentTool: {"task"}, "workflow": nil, "publish_output": nil, "catalog_search": nil,
}

var separators = strings.NewReplacer("_", "", "-", "")

func squeeze(name string) string { return strings.ToLower(separators.Replace(name)) }

// Occasion reads the key that hooks stand under, in a configuration or a plugin. It is empty for any other.
func Occasion(key string) events.Occasion { return occasions[squeeze(key)] }

// SetHook reads one key of a hook. The items of a list are joined with commas.
func SetHook(hook *events.Hook, key, text string) (err error) {
	switch lower := strings.ToLower(text); {
	case !slices.Contains([]string{"command", "tools", "matcher", "timeout", "sandbox", "type"}, key):
		return fmt.Errorf("key %.80q is not known: use command, tools, timeout or sandbox; a command that holds a colon needs quotes", key)
	case key == "tools" && text == "":
		return errors.New("tools is empty: name some, or remove the key to mean all")
	case text == "":
	case key == "command":
		hook.Command = text
	case key == "tools" || key == "matcher":
		hook.Tools, err = hookedTools(text)
	case key == "timeout":
		hook.Timeout, err = hookTimeout(text)
	case key == "sandbox":
		var confined bool
		confined, err = ParseBool(text)
		hook.Unconfined = !confined
	case lower != "command":
		return fmt.Errorf("a hook of type %.80q is not supported: use command", text)
	}
	return err
}

// ParseBool reads yes or no as a configuration, a definition or a plugin may spell it.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	default:
		return false, fmt.Errorf("%.80q is not true or false", text)
	}
}

// ParseDuration reads a time above 0 as those files may spell it.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%.80q is not a duration: write it like 90s or 5m", text)
	}
	return d, nil
}

// hookTimeout also takes a number of seconds.
func hookTimeout(text string) (time.Duration, error) {
	if d, err := ParseDuration(text + "s"); err == nil && strings.Trim(text, "+0123456789. ") == "" {
		return d, nil
	}
	return ParseDuration(text)
}

// hookedServer is a server or one of its tools. A wildcard after a server says no more than its name does.
var hookedServer = regexp.MustCompile(`^(mcp__[A-Za-z0-9][\w-]*?)(__\.?\*)?$`)

// hookedTools refuses a name that no tool has: a guard that never ran would go unnoticed.
func hookedTools(text string) (events.Names, error) {
	known := slices.Sorted(maps.Keys(hookTools))
	var names []string
	for name := range strings.SplitSeq(strings.ReplaceAll(strings.TrimSuffix(text, ","), "|", ","), ",") {
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(known, func(tool string) bool {
			return squeeze(tool) == squeeze(name) || slices.Contains(hookTools[tool], squeeze(name))
		})
		switch server := hookedServer.FindStringSubmatch(name); {
		case name == "*" || name == ".*":
			return "", nil
		case server != nil:
			name = server[1]
		case i < 0:
			return "", fmt.Errorf("%.80q is not a tool: use %s, mcp__SERVER or mcp__SERVER__TOOL", name, strings.Join(known, ", "))
		default:
			name = known[i]
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return events.Names(strings.Join(names, ",")), nil
}
