package guard

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/spool-runtime/spool/events"
)

// occasions has our names and Claude Code's, as [squeeze] spells them.
var occasions = map[string]events.Hook{
	"beforeprompt": {On: events.OnBeforePrompt}, "userpromptsubmit": {On: events.OnBeforePrompt, Event: events.UserPromptSubmit},
	"beforetool": {On: events.OnBeforeTool}, "pretooluse": {On: events.OnBeforeTool, Event: events.PreToolUse},
	"permissionrequest": {On: events.OnBeforeTool, Event: events.PermissionRequest},
	"aftertool":         {On: events.OnAfterTool}, "posttooluse": {On: events.OnAfterTool, Event: events.PostToolUse},
	"posttoolusefailure": {On: events.OnAfterTool, Event: events.PostToolUseFailure},
	"beforecompaction":   {On: events.OnBeforeCompaction}, "precompact": {On: events.OnBeforeCompaction, Event: events.PreCompact},
	"runend": {On: events.OnRunEnd}, "stop": {On: events.OnRunEnd, Event: events.StopEvent},
	"subagentstop": {On: events.OnRunEnd, Event: events.SubagentStop},
	"sessionstart": {On: events.OnSessionStart},
}

var separators = strings.NewReplacer("_", "", "-", "")

func squeeze(name string) string { return strings.ToLower(separators.Replace(name)) }

// Occasion reads the key that hooks stand under, in a configuration or a plugin. It is empty for any other.
func Occasion(key string) events.Occasion { return occasions[squeeze(key)].On }

// HookEvent is Claude Code's event for such a key, or "" if the key is Spool's own.
func HookEvent(key string) events.HookEvent {
	if strings.EqualFold(key, string(events.SessionStart)) {
		return events.SessionStart
	}
	return occasions[squeeze(key)].Event
}

// builtInTool returns the tool that a name of Spool's or of Claude Code's stands for, or "".
func builtInTool(name string) string {
	same := func(other string) bool { return squeeze(other) == squeeze(name) }
	for tool, spelling := range claudeTools {
		if same(tool) || slices.ContainsFunc(spelling.names, same) {
			return tool
		}
	}
	return ""
}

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
	case key == "matcher" && hook.Event != "":
		hook.Matcher = plainText(text)
		err = cmp.Or(checkMatcher(hook.Matcher), misspeltTool(hook.Matcher), strayCharacter(*hook))
	case key == "tools" || key == "matcher":
		hook.Tools, err = hookedTools(plainText(text))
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
	known := slices.Sorted(maps.Keys(claudeTools))
	var names []string
	for name := range strings.SplitSeq(strings.ReplaceAll(strings.TrimSuffix(text, ","), "|", ","), ",") {
		name = strings.TrimSpace(name)
		switch server := hookedServer.FindStringSubmatch(name); {
		case name == "*" || name == ".*":
			return "", nil
		case server != nil:
			name = server[1]
		case builtInTool(name) == "":
			return "", fmt.Errorf("%.80q is not a tool: use %s, mcp__SERVER or mcp__SERVER__TOOL", name, strings.Join(known, ", "))
		default:
			name = builtInTool(name)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return events.Names(strings.Join(names, ",")), nil
}

// misspeltTool refuses a matcher with a name that is one slip away from a tool's. Any other name may be that of a tool which only Claude Code has.
func misspeltTool(matcher string) error {
	names, isList := matcherNames(matcher)
	for _, name := range names {
		if meant := nearMiss(name); isList && meant != "" && builtInTool(name) == "" {
			return fmt.Errorf("%.80q is not a tool: did you mean %s?", name, meant)
		}
	}
	return nil
}

// plainText undoes what web pages and input methods do to a name: other blanks, full-width forms and invisible characters.
func plainText(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.Is(unicode.Cf, r):
			return -1
		}
		return r
	}, norm.NFKC.String(text))
}

// strayCharacter refuses a matcher for tools that a stray character has made a regular expression, which would miss the tools that it names.
func strayCharacter(hook events.Hook) error {
	if hook.On != events.OnBeforeTool && hook.On != events.OnAfterTool {
		return nil
	}
	for _, r := range hook.Matcher {
		if r > unicode.MaxASCII || unicode.IsControl(r) {
			return fmt.Errorf("no tool has %q in its name: remove it", r)
		}
	}
	if list, found := strings.CutSuffix(hook.Matcher, "."); found {
		if names, isList := matcherNames(list); isList && builtInTool(names[len(names)-1]) != "" {
			return fmt.Errorf("%.80q ends in a period, and so misses %s: remove the period", hook.Matcher, names[len(names)-1])
		}
	}
	return nil
}
