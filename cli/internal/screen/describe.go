package screen

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// Count is "1 turn" or "2 turns".
func Count[N ~int | ~int64 | ~uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Tokens describes usage.
func Tokens(u events.Usage) string {
	text := fmt.Sprintf("%d tokens in, %d out", u.InputTokens, u.OutputTokens)
	if u.Estimated {
		text += " (estimated)"
	}
	return text
}

// Spend describes usage, and its cost if that is known.
func Spend(u events.Usage, usd *float64) string {
	switch {
	case usd == nil:
		return Tokens(u)
	case *usd == 0 || *usd >= 1:
		return fmt.Sprintf("%s; $%.2f", Tokens(u), *usd)
	case *usd < 0.0001:
		return Tokens(u) + "; under $0.0001"
	default:
		return fmt.Sprintf("%s; $%.4f", Tokens(u), *usd)
	}
}

// Pass describes what a compaction did.
func Pass(before, after, cut, shortened int) string {
	text := fmt.Sprintf("%d → %d tokens", before, after)
	if cut > 0 {
		text += ", " + Count(cut, "message") + " cut"
	}
	if shortened > 0 {
		text += ", " + Count(shortened, "result") + " shortened"
	}
	if cut+shortened == 0 {
		text += ", nothing to cut"
	}
	return text
}

func describePass(data events.CompactionCompleted) string {
	return Pass(data.Before, data.After, data.To-data.From, len(data.Shortened))
}

// Arguments returns the one argument that tells most about a call, or else all of them.
func Arguments(arguments events.JSON) string {
	var known struct{ Command, Pattern, Path, URL, Query, Name, Prompt string }
	if json.Unmarshal([]byte(arguments), &known) == nil {
		if text := strings.TrimSpace(strings.Join([]string{known.Command, known.URL, known.Query, known.Pattern, known.Path}, " ")); text != "" {
			return text
		}
		if text := cmp.Or(known.Prompt, known.Name); text != "" {
			return text
		}
	}
	if arguments == "{}" {
		return ""
	}
	return string(arguments)
}

// Call names a tool and its [Arguments].
func Call(tool string, arguments events.JSON) string {
	return strings.TrimSpace(tool + " " + Arguments(arguments))
}

// OutcomeStyle colours a call's outcome.
func OutcomeStyle(outcome events.Outcome) Style {
	switch outcome {
	case events.OutcomeOK:
		return Green
	case events.OutcomeError:
		return Red
	default:
		return Yellow
	}
}

// Event writes an event on one line, with its session if asked.
func (s *Screen) Event(e events.Event, withSession bool) {
	lead := fmt.Sprintf("%4d  %s  ", e.Seq, e.Time.Local().Format("15:04:05.000"))
	if withSession {
		lead = fmt.Sprintf("%-12s  %s", e.Session, lead)
	}
	s.Print(Dim, lead)
	detail := Clip(describe(e), s.Width-len(lead)-25)
	if detail == "" {
		s.Print(Cyan, Clip(string(e.Type()), defaultWidth))
	} else {
		s.Print(Cyan, fmt.Sprintf("%-23s  ", Clip(string(e.Type()), defaultWidth)))
		s.Print(Plain, detail)
	}
	s.EndLine()
}

func describe(e events.Event) string {
	switch data := e.Data.(type) {
	case events.SessionStarted:
		if data.Fork != nil {
			return fmt.Sprintf("fork of %s at event %d, in %s", data.Fork.Session, data.Fork.Seq, data.Workspace)
		}
		if data.Import != nil {
			return fmt.Sprintf("imported from %s, in %s", data.Import.Format, data.Workspace)
		}
		return fmt.Sprintf("%s, mode %s, in %s", data.Settings.Model, data.Settings.Mode, data.Workspace)
	case events.SessionConfigured:
		return fmt.Sprintf("%s, mode %s, at most %s", data.Settings.Model, data.Settings.Mode, Count(data.Settings.MaxTurns, "turn"))
	case events.SessionClaimed:
		return fmt.Sprintf("runner %s, fence %d", data.Runner, data.Fence)
	case events.SessionResumed, events.CancelRequested, events.CompactionRequested:
		return "by " + string(e.Actor)
	case events.UserMessage:
		return string(data.Text)
	case events.PromptBuilt:
		if len(data.Warnings) > 0 {
			return fmt.Sprintf("%s, %s: %s", Count(len(data.Tools), "tool"), Count(len(data.Warnings), "warning"), data.Warnings[0])
		}
		return Count(len(data.Tools), "tool")
	case events.MemoryNoted:
		return string(data.Text)
	case events.MemoryPinned:
		return cmp.Or(string(data.Text), "(removed)")
	case events.CompactionVerified:
		return cmp.Or(string(data.Missed), "(nothing added)")
	case events.CompactionCompleted:
		return fmt.Sprintf("%s: %s", data.Reason, describePass(data))
	case events.ModelRequested:
		if data.Verify != nil {
			return fmt.Sprintf("check of a summary, digest %.12s", data.Digest)
		}
		if !data.Fallback.IsZero() {
			return fmt.Sprintf("turn %d, attempt %d, fallback %s, digest %.12s", e.Turn, data.Attempt, data.Model, data.Digest)
		}
		return fmt.Sprintf("turn %d, attempt %d, digest %.12s", e.Turn, data.Attempt, data.Digest)
	case events.ModelFailed:
		return fmt.Sprintf("%s: %s", data.Error.Code, data.Error.Message)
	case events.AssistantMessage:
		if n := len(data.Blocks.Calls()); n > 0 {
			return fmt.Sprintf("[%s] %s", Count(n, "call"), data.Blocks.Text())
		}
		return string(data.Blocks.Text())
	case events.ToolStarted:
		return data.Tool + because(data.Rule)
	case events.ToolFinished:
		return fmt.Sprintf("%s %s%s: %s", data.Tool, data.Outcome, because(data.Rule), data.Output)
	case events.ApprovalRequested:
		return fmt.Sprintf("%s%s: %s", data.ID, because(data.Rule), Call(data.Tool, data.Arguments))
	case events.ApprovalDecided:
		return describeAnswer(data, e.Actor)
	case events.ApprovalIgnored:
		return "too late: " + describeAnswer(events.ApprovalDecided(data), e.Actor)
	case events.HookStarted:
		return string(data.On)
	case events.HookFinished:
		return describeHooks(data)
	case events.WorkspaceBound:
		return fmt.Sprintf("%s at %.12s, with %s", data.Repository, cmp.Or(data.Commit, "no commit"), Count(len(data.Changes), "uncommitted change"))
	case events.WorkspaceMoved:
		return string(data.Workspace)
	case events.CheckpointPrepared:
		return cmp.Or(data.Tool, string(data.Tracking))
	case events.CheckpointStaged:
		return describeChange(data.Change)
	case events.CheckpointCompensating:
		return fmt.Sprintf("%s: %s", data.Error.Code, data.Error.Message)
	case events.CheckpointFailed:
		if len(data.Left) > 0 {
			return fmt.Sprintf("%s, left %s: %s", data.Error.Code, Paths(data.Left), data.Error.Message)
		}
		return fmt.Sprintf("%s: %s", data.Error.Code, data.Error.Message)
	case events.RewindRequested:
		return fmt.Sprintf("to %s, scope %s, by %s", data.To, data.Scope, e.Actor)
	case events.RewindApplied:
		return describeRewind(data)
	case events.RewindRefused:
		return fmt.Sprintf("%s: %s", data.Error.Code, data.Error.Message)
	case events.RunFinished:
		if data.Error != nil {
			return fmt.Sprintf("%s: %s", data.Status, data.Error.Message)
		}
		return string(data.Status)
	default:
		return describeTree(e)
	}
}

func describeTree(e events.Event) string {
	ended := func(status events.Status, failure *events.Failure, result string) string {
		if failure != nil {
			result = string(failure.Message)
		}
		return strings.TrimSuffix(fmt.Sprintf("%s: %s", cmp.Or(status, events.StatusFailed), result), ": ")
	}
	switch data := e.Data.(type) {
	case events.ChildStarted:
		return fmt.Sprintf("%s %s %s", data.Kind, data.Child, data.Label)
	case events.ChildReported:
		return string(data.Child) + " " + ended(data.Status, data.Error, string(data.Result))
	case events.WorkflowStarted:
		return fmt.Sprintf("%s %s", data.Name, data.Args)
	case events.WorkflowCalled:
		return fmt.Sprintf("call %d, %s: %s", data.Call, data.Kind, cmp.Or(data.Label, data.Prompt, data.Name, data.ScriptPath))
	case events.WorkflowReturned:
		return fmt.Sprintf("call %d, %s", data.Call, ended(data.Status, data.Error, string(data.Value)))
	case events.WorkflowPhase:
		return string(data.Title)
	case events.WorkflowLogged:
		return string(data.Text)
	case events.WorkflowFinished:
		return ended(data.Status, data.Error, string(data.Result))
	case events.OutputPublished:
		return fmt.Sprintf("%s, %s", data.Name, Count(len(data.Content), "byte"))
	case events.SessionPassed:
		return string(data.Reason)
	default:
		return ""
	}
}

func describeChange(c events.Change) string {
	kind := events.DiffEdit
	if c.Before.IsZero() {
		kind = events.DiffCreate
	} else if c.After.IsZero() {
		kind = events.DiffDelete
	}
	text := string(kind) + " " + Path(c.Path)
	if cmp.Or(c.After.Kind, c.Before.Kind) == events.ImageDir {
		text += "/"
	}
	if !c.Before.Kept() || !c.After.Kept() {
		text += " (not kept)"
	}
	if c.Contested {
		text += " (contested)"
	}
	return text
}

func describeRewind(data events.RewindApplied) string {
	text := "the conversation stays"
	if data.Conversation != 0 {
		text = "the conversation goes back"
	}
	if len(data.Skipped) > 0 {
		text += "; skipped " + Paths(data.Skipped)
	}
	return text
}

// Retry says what a run waits for.
func Retry(r projections.Retry) string {
	return fmt.Sprintf("for its model until %s: %s", r.At.Local().Format(time.TimeOnly), r.Error.Message)
}

// Adjustment says how a request that failed is changed and sent again at once, or is "".
func Adjustment(failed events.ModelFailed) string {
	switch {
	case failed.Rejected != "":
		return "asking again without " + strings.ReplaceAll(string(failed.Rejected), "_", " ")
	case failed.MaxTokens > 0:
		return fmt.Sprintf("asking again for a reply of at most %d tokens", failed.MaxTokens)
	default:
		return ""
	}
}

// Brief rounds a duration to what a person cares about.
func Brief(d time.Duration) time.Duration {
	if d >= time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Millisecond)
}
