package acp

import (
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
	"github.com/spool-runtime/spool/projections/timeline"
)

const maxTitle = 120

// updateBuilder turns the items of a session's timeline into the editor's updates. It does no I/O.
type updateBuilder struct {
	// dir is the workspace, from which the paths of events count.
	dir      string
	timeline timeline.Timeline
}

func callID(call timeline.Call) sdk.ToolCallId {
	return sdk.ToolCallId(fmt.Sprintf("call-%d-%d", call.Reply, call.Index))
}

// textUpdates returns the words of an item. During a run the editor has its own prompt, and gets a reply in pieces.
func textUpdates(item timeline.Item, attached []sdk.ContentBlock) (updates []sdk.SessionUpdate) {
	switch item := item.(type) {
	case timeline.Prompt:
		typed, _ := slash.Typed(string(item.Text))
		updates = append(updates, sdk.UpdateUserMessageText(typed))
		for _, block := range attached {
			updates = append(updates, sdk.UpdateUserMessage(block))
		}
	case timeline.Reply:
		for _, block := range item.Blocks {
			if block.Text != "" && block.Kind == events.BlockThinking {
				updates = append(updates, sdk.UpdateAgentThoughtText(string(block.Text)))
			} else if block.Text != "" {
				updates = append(updates, sdk.UpdateAgentMessageText(string(block.Text)))
			}
		}
	}
	return updates
}

// updates returns all but the words of an item. attached shows the parts of a result.
func (s *updateBuilder) updates(item timeline.Item, attached []sdk.ContentBlock) (updates []sdk.SessionUpdate) {
	switch item := item.(type) {
	case timeline.Note:
		if item.For(timeline.InEditor) {
			updates = append(updates, sdk.UpdateAgentThoughtText("\n\n"+item.Text+"\n\n"))
		}
	case timeline.Workspace:
		s.dir = item.Dir
	case timeline.Proposal:
		updates = append(updates, s.announce(callID(item.Call), item.Call.Tool, item.Call.Arguments))
	case timeline.Start:
		updates = append(updates, sdk.UpdateToolCall(callID(item.Call), sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)))
	case timeline.Result:
		content := s.diffs(item.Diff)
		if s.kindOf(item.Tool) != sdk.ToolKindEdit || len(content) == 0 {
			content = append(content, fenced(string(item.Output)))
		}
		for _, block := range attached {
			content = append(content, sdk.ToolContent(block))
		}
		updates = append(updates, sdk.UpdateToolCall(callID(item.Call), ended(item.Outcome == events.OutcomeOK), sdk.WithUpdateContent(content)))
	case timeline.Return:
		updates = append(updates, sdk.UpdateToolCall(callID(item.Call), ended(item.Status == events.StatusCompleted)))
	}
	return updates
}

func ended(well bool) sdk.ToolCallUpdateOpt {
	if well {
		return sdk.WithUpdateStatus(sdk.ToolCallStatusCompleted)
	}
	return sdk.WithUpdateStatus(sdk.ToolCallStatusFailed)
}

func (s *updateBuilder) announce(id sdk.ToolCallId, tool string, arguments events.JSON) sdk.SessionUpdate {
	opts := []sdk.ToolCallStartOpt{sdk.WithStartKind(s.kindOf(tool)), sdk.WithStartStatus(sdk.ToolCallStatusPending), sdk.WithStartRawInput(arguments)}
	var named struct{ Path string }
	if json.Unmarshal([]byte(arguments), &named) == nil && named.Path != "" {
		opts = append(opts, sdk.WithStartLocations([]sdk.ToolCallLocation{{Path: s.absolute(named.Path)}}))
	}
	return sdk.StartToolCall(id, screen.Clip(timeline.CallTitle(tool, arguments), maxTitle), opts...)
}

// question shows all of what a call would do, since a title is cut short.
func (s *updateBuilder) question(id sdk.ToolCallId, approval projections.Approval) sdk.ToolCallUpdate {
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
		ToolCallId: id, Title: sdk.PatchSet(call.Title), Kind: sdk.PatchSet(s.kindOf(q.Tool)), RawInput: sdk.PatchSet(call.RawInput), Content: sdk.PatchSet(content),
	}
}

// kindOf relies on the protocol's having the same names for the kinds.
func (s *updateBuilder) kindOf(tool string) sdk.ToolKind {
	kind := s.timeline.KindOf(tool)
	if kind == "" || kind == events.ToolWait {
		return sdk.ToolKindOther
	}
	return sdk.ToolKind(kind)
}

func (s *updateBuilder) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

func fenced(text string) sdk.ToolCallContent { return sdk.ToolContent(sdk.TextBlock(fence(text))) }

// fence keeps text from being read as Markdown.
func fence(text string) string {
	mark := "```"
	for strings.Contains(text, mark) {
		mark += mark
	}
	return mark + "\n" + strings.TrimSuffix(text, "\n") + "\n" + mark
}

// diffs gives each hunk as its text before and after.
func (s *updateBuilder) diffs(diff *events.Diff) (content []sdk.ToolCallContent) {
	if diff == nil {
		return nil
	}
	for _, file := range diff.Files {
		for _, hunk := range strings.Split("\n"+string(file.Patch), "\n@@")[1:] {
			before, after := splitHunk(hunk)
			if path := s.absolute(string(file.Path)); file.Kind == events.DiffCreate {
				content = append(content, sdk.ToolDiffContent(path, after))
			} else {
				content = append(content, sdk.ToolDiffContent(path, after, before))
			}
		}
	}
	return content
}

// splitHunk reads a hunk, whose first line is what is left of its header.
func splitHunk(hunk string) (before, after string) {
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
