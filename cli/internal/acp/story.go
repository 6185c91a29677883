package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/cli/internal/slash"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

const maxTitle = 120

// story turns a session's events into the editor's updates. It does no I/O.
type story struct {
	// dir is the workspace, from which the paths of events count.
	dir string
	// replies counts those so far, since the ids that models give their calls may repeat.
	replies int
}

func (s *story) callID(call int) sdk.ToolCallId {
	return sdk.ToolCallId(fmt.Sprintf("call-%d-%d", s.replies, call))
}

// said returns the words of an event. During a run the editor has its own prompt, and gets a reply in pieces.
func said(e events.Event) (updates []sdk.SessionUpdate) {
	switch data := e.Data.(type) {
	case events.UserMessage:
		typed, _ := slash.Typed(string(data.Text))
		updates = append(updates, sdk.UpdateUserMessageText(typed))
	case events.AssistantMessage:
		for _, block := range data.Blocks {
			if block.Text != "" && block.Kind == events.BlockThinking {
				updates = append(updates, sdk.UpdateAgentThoughtText(string(block.Text)))
			} else if block.Text != "" {
				updates = append(updates, sdk.UpdateAgentMessageText(string(block.Text)))
			}
		}
	}
	return updates
}

// updates returns all but the words of an event.
func (s *story) updates(e events.Event) (updates []sdk.SessionUpdate) {
	switch data := e.Data.(type) {
	case events.SessionStarted:
		s.dir = cmp.Or(string(data.Workspace), s.dir)
	case events.AssistantMessage:
		s.replies++
		for i, call := range data.Blocks.Calls() {
			updates = append(updates, s.announce(s.callID(i), call.Tool, call.Arguments))
		}
	case events.ToolStarted:
		updates = append(updates, sdk.UpdateToolCall(s.callID(data.Call), sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)))
	case events.ChildStarted:
		updates = append(updates, sdk.UpdateToolCall(s.callID(data.Call), sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)))
	case events.ToolFinished:
		status, content := sdk.ToolCallStatusFailed, s.diffs(data.Diff)
		if data.Outcome == events.OutcomeOK {
			status = sdk.ToolCallStatusCompleted
		}
		if kindOf(data.Tool) != sdk.ToolKindEdit || len(content) == 0 {
			content = append(content, fenced(string(data.Output)))
		}
		updates = append(updates, sdk.UpdateToolCall(s.callID(data.Call), sdk.WithUpdateStatus(status), sdk.WithUpdateContent(content)))
	case events.ModelFailed:
		if data.RetryIn > 0 { // text that was sent cannot be taken back
			updates = append(updates, sdk.UpdateAgentThoughtText(fmt.Sprintf("\n\nThe request failed, and is sent again: %s\n\n", data.Error.Message)))
		}
	}
	return updates
}

func (s *story) announce(id sdk.ToolCallId, tool string, arguments events.JSON) sdk.SessionUpdate {
	opts := []sdk.ToolCallStartOpt{sdk.WithStartKind(kindOf(tool)), sdk.WithStartStatus(sdk.ToolCallStatusPending), sdk.WithStartRawInput(arguments)}
	var named struct{ Path string }
	if json.Unmarshal([]byte(arguments), &named) == nil && named.Path != "" {
		opts = append(opts, sdk.WithStartLocations([]sdk.ToolCallLocation{{Path: s.absolute(named.Path)}}))
	}
	return sdk.StartToolCall(id, screen.Clip(screen.Call(tool, arguments), maxTitle), opts...)
}

// question shows all of what a call would do, since a title is cut short.
func (s *story) question(id sdk.ToolCallId, approval projections.Approval) sdk.ToolCallUpdate {
	q := approval.ApprovalRequested
	content := s.diffs(q.Diff)
	if len(content) == 0 || q.Diff.Truncated || q.Diff.Omitted > 0 {
		var whole strings.Builder
		q.Diff = nil
		screen.New(&whole).Question(q)
		content = append(content, fenced(whole.String()))
	}
	if len(approval.Messages) > 0 {
		var unseen strings.Builder
		screen.New(&unseen).Unseen(approval.Messages)
		content = slices.Insert(content, 0, fenced(unseen.String()))
	}
	call := s.announce(id, q.Tool, q.Arguments).ToolCall
	return sdk.ToolCallUpdate{
		ToolCallId: id, Title: sdk.PatchSet(call.Title), Kind: sdk.PatchSet(kindOf(q.Tool)), RawInput: sdk.PatchSet(call.RawInput), Content: sdk.PatchSet(content),
	}
}

func kindOf(tool string) sdk.ToolKind {
	switch tool {
	case "read_file", "skill":
		return sdk.ToolKindRead
	case "write_file", "edit_file":
		return sdk.ToolKindEdit
	case "list_files", "search_files", "catalog_search", "recall":
		return sdk.ToolKindSearch
	case "shell", "shell_output", "shell_kill":
		return sdk.ToolKindExecute
	case "web_fetch", "web_search":
		return sdk.ToolKindFetch
	default:
		return sdk.ToolKindOther
	}
}

func (s *story) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

// fenced keeps text from being read as Markdown.
func fenced(text string) sdk.ToolCallContent {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return sdk.ToolContent(sdk.TextBlock(fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence))
}

// diffs gives each hunk as its text before and after.
func (s *story) diffs(diff *events.Diff) (content []sdk.ToolCallContent) {
	if diff == nil {
		return nil
	}
	for _, file := range diff.Files {
		for _, hunk := range strings.Split("\n"+string(file.Patch), "\n@@")[1:] {
			before, after := sides(hunk)
			if path := s.absolute(string(file.Path)); file.Kind == events.DiffCreate {
				content = append(content, sdk.ToolDiffContent(path, after))
			} else {
				content = append(content, sdk.ToolDiffContent(path, after, before))
			}
		}
	}
	return content
}

// sides reads a hunk, whose first line is what is left of its header.
func sides(hunk string) (before, after string) {
	var texts [2]strings.Builder
	lines := strings.Split(strings.TrimSuffix(hunk, "\n"), "\n")[1:]
	for i, line := range lines {
		end := "\n"
		if i+1 < len(lines) && strings.HasPrefix(lines[i+1], `\`) {
			end = ""
		}
		for side, signs := range []string{" -", " +"} {
			if line != "" && strings.Contains(signs, line[:1]) {
				texts[side].WriteString(line[1:] + end)
			}
		}
	}
	return texts[0].String(), texts[1].String()
}
