package guard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"reflect"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// GeneralAgent is Claude Code's name for an agent that has no definition.
const GeneralAgent = "general-purpose"

// claudeTool is how Claude Code spells one of Spool's tools.
type claudeTool struct {
	// names has the current name first.
	names []string
	// arguments has Claude Code's name for each argument that it calls otherwise.
	arguments map[string]string
}

var (
	filePath = map[string]string{"path": "file_path"}
	editKeys = map[string]string{"old_text": "old_string", "new_text": "new_string", "replace_all": "replace_all"}

	// claudeTools has every built-in tool.
	claudeTools = map[string]claudeTool{
		readTool:        {[]string{"Read"}, filePath},
		writeTool:       {[]string{"Write"}, filePath},
		editTool:        {[]string{"Edit", "MultiEdit"}, filePath},
		listTool:        {[]string{"Glob", "LS"}, map[string]string{"glob": "pattern"}},
		searchTool:      {[]string{"Grep"}, nil},
		shellTool:       {[]string{"Bash"}, map[string]string{"background": "run_in_background", "timeout_seconds": "timeout"}},
		shellOutputTool: {[]string{"BashOutput", "TaskOutput"}, map[string]string{"id": "bash_id"}},
		shellKillTool:   {[]string{"KillShell", "KillBash", "TaskStop"}, map[string]string{"id": "shell_id"}},
		fetchTool:       {[]string{"WebFetch"}, nil},
		webSearchTool:   {[]string{"WebSearch"}, nil},
		skillTool:       {[]string{"Skill"}, map[string]string{"name": "skill"}},
		agentTool:       {[]string{"Agent", "Task"}, map[string]string{"agent": "subagent_type"}},
		"workflow":      {[]string{"Workflow"}, nil},
		"remember":      {}, "recall": {}, "publish_output": {}, "catalog_search": {}, "sleep": {}, "wait_for_signal": {}, "ask_user": {},
	}
)

// claudeNames returns Claude Code's names for a tool. Those of MCP servers have the same there.
func claudeNames(tool string) []string {
	if names := claudeTools[tool].names; names != nil {
		return names
	}
	return []string{tool}
}

type fields = map[string]json.RawMessage

// fieldsOf returns none for arguments that are not an object.
func fieldsOf[T ~string | ~[]byte](arguments T) fields {
	var all fields
	if json.Unmarshal([]byte(arguments), &all) != nil {
		return nil
	}
	return all
}

func textOf(value json.RawMessage) (text string) {
	_ = json.Unmarshal(value, &text) // the tool refuses a value of another type
	return text
}

// encode leaves <, > and & as they are, since many hooks search their input as text.
func encode(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it is made of JSON values
	return bytes.TrimSpace(out.Bytes())
}

// canonical spells a value with no needless escapes, behind which it could pass a hook that searches text.
func canonical(value json.RawMessage) any {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	var decoded any
	_ = decoder.Decode(&decoded) // it is part of valid JSON, or absent
	return decoded
}

// scaled multiplies a number, and leaves any other value as it is.
func scaled(value json.RawMessage, factor float64) json.RawMessage {
	var number float64
	if json.Unmarshal(value, &number) != nil {
		return value
	}
	return encode(number * factor)
}

const millisecondsPerSecond = 1000

// ClaudeInput returns a call's arguments with those added that Claude Code gives a hook for the same call.
// For several edits in one call, old_string and new_string have the texts of all, each on lines of its own.
func ClaudeInput(tool string, arguments events.JSON, workspace string) events.JSON {
	input := fieldsOf(arguments)
	if input == nil {
		return "{}"
	}
	for ours, theirs := range claudeTools[tool].arguments {
		if value, given := input[ours]; given {
			input[theirs] = value
		}
	}
	switch tool {
	case readTool, writeTool, editTool:
		name := textOf(input["path"])
		if !path.IsAbs(name) {
			name = path.Join(workspace, name)
		}
		input["file_path"] = encode(path.Clean(name))
	case shellTool:
		if seconds, given := input["timeout_seconds"]; given {
			input["timeout"] = scaled(seconds, millisecondsPerSecond)
		}
	case listTool:
		input["pattern"] = encode(cmp.Or(textOf(input["glob"]), "**/*"))
	case agentTool:
		input["subagent_type"] = encode(cmp.Or(textOf(input["agent"]), GeneralAgent))
	}
	if tool == editTool {
		addEdits(input)
	}
	return events.JSON(encode(canonical(encode(input))))
}

func editsOf(input fields) (edits []fields) {
	_ = json.Unmarshal(input["edits"], &edits) // the tool refuses a value of another type
	return edits
}

func addEdits(input fields) {
	edits := editsOf(input)
	var olds, news []string
	input["replace_all"] = encode(false)
	for _, edit := range edits {
		for ours, theirs := range editKeys {
			if value, given := edit[ours]; given {
				edit[theirs] = value
			}
		}
		olds, news = append(olds, textOf(edit["old_text"])), append(news, textOf(edit["new_text"]))
		if string(edit["replace_all"]) == "true" {
			input["replace_all"] = encode(true)
		}
	}
	input["edits"], input["old_string"], input["new_string"] = encode(edits), encode(strings.Join(olds, "\n")), encode(strings.Join(news, "\n"))
}

// UpdatedArguments applies a hook's updatedInput, which is spelled as [ClaudeInput] is, to a call's arguments.
func UpdatedArguments(tool string, arguments events.JSON, workspace string, updated events.JSON) (events.JSON, error) {
	changed, given := fieldsOf(updated), fieldsOf(ClaudeInput(tool, arguments, workspace))
	spelling, builtIn := claudeTools[tool]
	switch {
	case changed == nil:
		return "", errors.New("its updatedInput is not a JSON object")
	case !builtIn:
		return events.JSON(encode(changed)), nil
	}
	maps.DeleteFunc(changed, func(key string, value json.RawMessage) bool {
		return key == "description" || reflect.DeepEqual(canonical(value), canonical(given[key]))
	})
	result := fieldsOf(arguments)
	if len(changed) == 0 || result == nil {
		return arguments, nil
	}
	if tool == editTool {
		if err := updateEdits(result, changed); err != nil {
			return "", err
		}
	}
	if milliseconds, set := changed["timeout"]; set && tool == shellTool {
		changed["timeout"] = scaled(milliseconds, 1.0/millisecondsPerSecond)
	}
	rename(changed, spelling.arguments)
	maps.Copy(result, changed)
	return events.JSON(encode(result)), nil
}

// rename gives the keys that have Claude Code's names their own.
func rename(object fields, names map[string]string) {
	for ours, theirs := range names {
		if value, set := object[theirs]; set {
			delete(object, theirs)
			object[ours] = value
		}
	}
}

// updateEdits moves what changed has of an edit's texts into the list of edits.
func updateEdits(arguments, changed fields) error {
	edits := editsOf(arguments)
	if _, set := changed["edits"]; set {
		edits = editsOf(changed)
		delete(changed, "edits")
	}
	for _, edit := range edits {
		rename(edit, editKeys)
	}
	for ours, theirs := range editKeys {
		value, set := changed[theirs]
		if !set {
			continue
		}
		if len(edits) != 1 || edits[0] == nil {
			return errors.New("it changes the text of an edit, and this call has several: make one edit in each call")
		}
		edits[0][ours] = value
		delete(changed, theirs)
	}
	arguments["edits"] = encode(edits)
	return nil
}
