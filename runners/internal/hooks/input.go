package hooks

import (
	"cmp"
	"encoding/json"
	"os"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/plainjson"
)

// hookInput is what a hook reads.
type hookInput struct {
	Hook      events.Occasion  `json:"hook"`
	Session   events.SessionID `json:"session"`
	Workspace events.Text      `json:"workspace"`
	Run       int              `json:"run"`
	Turn      int              `json:"turn"`
	Prompt    events.Text      `json:"prompt,omitempty"`
	Tool      string           `json:"tool,omitempty"`
	Arguments events.JSON      `json:"arguments,omitempty"`
	Outcome   events.Outcome   `json:"outcome,omitempty"`
	Output    events.Text      `json:"output,omitempty"`
	Status    events.Status    `json:"status,omitempty"`
	Result    events.Text      `json:"result,omitempty"`
	claudeInput
}

// claudeInput has the fields that scripts written for Claude Code look for.
type claudeInput struct {
	Event     events.HookEvent `json:"hook_event_name"`
	SessionID events.SessionID `json:"session_id"`
	Dir       events.Text      `json:"cwd"`
	// Transcript is an empty file, since the conversation is in the log and scripts open this without a check.
	Transcript   string        `json:"transcript_path"`
	Mode         string        `json:"permission_mode"`
	AgentID      string        `json:"agent_id,omitempty"`
	AgentType    string        `json:"agent_type,omitempty"`
	Source       string        `json:"source,omitempty"`
	Trigger      string        `json:"trigger,omitempty"`
	ToolName     string        `json:"tool_name,omitempty"`
	ToolInput    events.JSON   `json:"tool_input,omitempty"`
	ToolUseID    string        `json:"tool_use_id,omitempty"`
	ToolResponse *toolResponse `json:"tool_response,omitempty"`
	Error        events.Text   `json:"error,omitempty"`
	StopActive   *bool         `json:"stop_hook_active,omitempty"`
	LastMessage  events.Text   `json:"last_assistant_message,omitempty"`
}

// toolResponse has a call's result where Claude Code puts that of its shell, and of its file tools.
type toolResponse struct {
	Stdout      events.Text `json:"stdout"`
	Stderr      string      `json:"stderr"`
	Interrupted bool        `json:"interrupted"`
	Success     bool        `json:"success"`
	FilePath    string      `json:"filePath,omitempty"`
}

// startSource is why a session starts, in Claude Code's words. Spool runs no hooks when one is resumed.
const startSource = "startup"

var claudeModes = map[events.Mode]string{
	events.ModePlan: "plan", events.ModeAsk: "default", events.ModeEdits: "acceptEdits", events.ModeAuto: "bypassPermissions",
}

func compactionTrigger(s *projections.State) string {
	if s.Context.Asked {
		return "manual"
	}
	return "auto"
}

func isSubagent(s *projections.State) bool {
	return s.Family.Lineage.Parent != "" && s.Kind.Converses()
}

func agentType(s *projections.State) string {
	return cmp.Or(s.Settings.Agent.Slug, guard.GeneralAgent)
}

func hookInputOf(s *projections.State, intent events.HookStarted) hookInput {
	in := hookInput{Hook: intent.On, Session: s.Session, Workspace: s.Workspace, Run: s.Run, Turn: s.Turns, Status: intent.Status}
	in.claudeInput = claudeInput{SessionID: s.Session, Dir: s.Workspace, Transcript: os.DevNull, Mode: claudeModes[s.Settings.Mode]}
	if isSubagent(s) {
		in.AgentID, in.AgentType = string(s.Session), agentType(s)
	}
	switch intent.On {
	case events.OnSessionStart:
		in.Source = startSource
	case events.OnBeforePrompt:
		if i := s.UncheckedPrompt(); i >= 0 {
			in.Prompt = s.Queued[i].Content
		}
	case events.OnBeforeTool, events.OnAfterTool:
		call := s.Reply.Calls[intent.Call]
		in.Tool, in.Arguments, in.ToolUseID = call.Tool, call.Arguments, call.ID
	case events.OnBeforeCompaction:
		in.Trigger = compactionTrigger(s)
	case events.OnRunEnd:
		in.StopActive = new(s.Hooks.Refusals > 0)
	}
	if intent.Status == events.StatusCompleted {
		in.Result, in.LastMessage = s.Reply.Text, s.Reply.Text
	}
	return in
}

// encode adds what depends on the hook, or on the hooks before it.
func (in hookInput) encode(hook events.Hook) ([]byte, error) {
	in.Event = cmp.Or(hook.Event, in.Hook.Event())
	if in.Tool != "" {
		in.ToolName, _ = guard.HookedName(hook, in.Tool)
		in.ToolInput = guard.ClaudeInput(in.Tool, in.Arguments, string(in.Workspace))
	}
	if in.Hook == events.OnAfterTool {
		in.ToolResponse = &toolResponse{Stdout: in.Output, Success: in.Outcome == events.OutcomeOK, Interrupted: in.Outcome == events.OutcomeInterrupted}
		var file struct {
			Path string `json:"file_path"`
		}
		_ = json.Unmarshal([]byte(in.ToolInput), &file) // a tool of another kind has none
		in.ToolResponse.FilePath = file.Path
		if !in.ToolResponse.Success {
			in.Error = in.Output
		}
	}
	line, err := plainjson.Marshal(in)
	return append(line, '\n'), err
}
