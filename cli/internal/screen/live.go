package screen

import (
	"fmt"
	"strings"
	"time"

	"github.com/spool-runtime/spool/cli/internal/tree"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/client"
)

const (
	// previewLines is how much of a result a terminal shows.
	previewLines = 3
	// notableWait is how long a turn must wait for a model before that is worth lines in a log file.
	notableWait = 2 * time.Second
)

// Live shows a run as it happens. A terminal gets text as it is written. A
// file gets whole lines, and not the answer, which is the command's result.
type Live struct {
	screen  *Screen
	heading string
	calls   []events.Block
	// latest is the call whose line was written last, or -1.
	latest   int
	thinking bool
	inRun    bool
	// asked is the latest request, and fallback is the model that gave the last reply, if that was a fallback.
	asked    events.ModelRequested
	fallback events.ModelRef
	// slow says that the step in hand has reported progress.
	slow bool
	// Answered says that the terminal already shows the latest reply.
	Answered bool
	// Refusal is the rule that last kept a call from running. The user's own answers do not count.
	Refusal events.Text
	// Tree is what the session has started.
	Tree tree.Tree
}

// NewLive returns a view of a session.
func NewLive(screen *Screen, session events.SessionID) *Live {
	return &Live{screen: screen, heading: "session " + string(session), latest: -1}
}

// NewSteps returns a view with no heading, for a caller that shows the conversation itself.
func NewSteps(screen *Screen) *Live { return &Live{screen: screen, latest: -1} }

// Resume tells the view of calls that were made before it began.
func (v *Live) Resume(calls []projections.Call) {
	for _, call := range calls {
		v.calls = append(v.calls, events.Block{Arguments: call.Arguments})
	}
}

// Observer returns the functions that feed the view.
func (v *Live) Observer() client.Observer {
	observer := client.Observer{Event: v.Event, Progress: v.progress}
	if v.screen.Terminal {
		observer.Text = func(piece string) { v.stream(false, Plain, piece) }
		observer.Thinking = func(piece string) { v.stream(true, Dim, piece) }
	}
	return observer
}

// begin holds the heading back in a file, so that a run that fails at once leaves only its error.
func (v *Live) begin() {
	if v.heading != "" {
		v.screen.Line(Dim, "%s", v.heading)
		v.heading = ""
	}
}

func (v *Live) stream(thinking bool, style Style, piece string) {
	if thinking != v.thinking {
		v.screen.EndLine()
	}
	v.thinking = thinking
	v.screen.Print(style, piece)
}

// progress gives a file one line for each slow step. A terminal gets one that is kept up to date.
func (v *Live) progress(text string) {
	v.begin()
	if text = Clip(text, v.screen.Width-3); v.screen.colour {
		v.screen.Board([]Row{{Dim, "  " + text}})
	} else if !v.slow {
		v.screen.Line(Dim, "  %s", text)
	}
	v.slow = true
}

// Event shows the session's next event.
func (v *Live) Event(e events.Event) {
	v.slow = false
	if v.screen.Terminal {
		v.begin()
	}
	v.children(e)
	switch data := e.Data.(type) {
	case events.UserMessage:
		if v.inRun {
			v.begin()
			v.screen.Line(Bold, "> %s", Clip(string(data.Text), v.screen.Width-2))
		}
	case events.SessionClaimed:
		v.inRun = true
	case events.CompactionCompleted:
		v.begin()
		v.screen.Line(Dim, "compacted the context (%s): %s", data.Reason, describePass(data))
	case events.ModelRequested:
		v.asked = data
	case events.ModelFailed:
		v.failed(data)
	case events.AssistantMessage:
		v.noteFallback()
		v.calls, v.latest, v.Answered = data.Blocks.Calls(), -1, v.screen.Terminal
		goesOn := data.Stop == events.StopPause || !data.Stop.Whole() || len(v.calls) > 0 && data.Stop != events.StopLast
		if text := strings.TrimSpace(string(data.Blocks.Text())); !v.screen.Terminal && goesOn && text != "" {
			v.begin()
			v.screen.Print(Plain, text)
		}
		v.screen.EndLine()
	case events.ApprovalRequested:
		v.begin()
		if v.latest = -1; !v.screen.Terminal { // a terminal gets the question itself
			v.screen.Line(Yellow, "? %s", Clip(describe(e), v.screen.Width-2))
		}
	case events.ApprovalDecided:
		v.begin()
		v.screen.Line(Dim, "  %s", Clip(describe(e), v.screen.Width-2))
	case events.HookFinished:
		v.begin()
		v.screen.Line(Dim, "  hook %s", Clip(describe(e), v.screen.Width-7))
	case events.ToolStarted:
		v.call(data.Call, data.Tool)
	case events.ToolFinished:
		v.result(data)
	}
}

func (v *Live) failed(data events.ModelFailed) {
	if data.Error.Code == events.CodeContextOverflow && v.screen.Terminal {
		v.screen.Line(Dim, "the request does not fit the model's window")
	}
	if adjustment := Adjustment(data); adjustment != "" && !data.Unsent {
		v.begin()
		v.screen.Line(Yellow, "%s: %s", adjustment, data.Error.Message)
	}
	if data.RetryIn > 0 && (v.screen.Terminal || data.Waited+data.RetryIn >= notableWait) {
		v.begin()
		v.screen.Line(Yellow, "retrying in %s: %s", Brief(data.RetryIn), data.Error.Message)
	}
}

// noteFallback says so when a reply is the first of a fallback model, or the first after it.
func (v *Live) noteFallback() {
	switch isFallback := !v.asked.Fallback.IsZero(); {
	case isFallback && v.fallback != v.asked.Model:
		v.begin()
		v.screen.Line(Yellow, "the fallback %s has taken over", v.asked.Model)
		v.fallback = v.asked.Model
	case !isFallback && v.fallback != "":
		v.screen.Line(Yellow, "%s is back", v.asked.Model)
		v.fallback = ""
	}
}

func (v *Live) call(index int, tool string) {
	v.begin()
	v.latest = index
	tool = Clip(tool, events.MaxIDLength)
	v.screen.EndLine()
	v.screen.Print(Cyan, "→ "+tool)
	if arguments := v.arguments(index, v.screen.Width-len(tool)-4); arguments != "" {
		v.screen.Print(Plain, " "+arguments)
	}
	v.screen.EndLine()
}

func (v *Live) arguments(index, width int) string {
	if index < 0 || index >= len(v.calls) {
		return ""
	}
	return Clip(Arguments(v.calls[index].Arguments), width)
}

func (v *Live) result(data events.ToolFinished) {
	v.begin()
	if data.Outcome == events.OutcomeRefused && !strings.HasPrefix(string(data.Rule), "approval ") {
		v.Refusal = data.Rule
	}
	lead := "  " + string(data.Outcome) + because(data.Rule)
	v.screen.EndLine()
	v.screen.Print(OutcomeStyle(data.Outcome), lead)
	// A result names its call unless it stands right under it.
	if v.latest != data.Call {
		tool := Clip(data.Tool, events.MaxIDLength)
		v.screen.Print(Plain, strings.TrimRight(" "+tool+" "+v.arguments(data.Call, v.screen.Width-columns(lead+tool)-12), " "))
	}
	v.latest = -1
	if took := Brief(data.Duration); took > 0 {
		v.screen.Print(Dim, " ("+took.String()+")")
	}
	v.screen.EndLine()
	lines, blocked := splitBlocked(data)
	if v.screen.Terminal || data.Outcome != events.OutcomeOK {
		v.output(lines, data.Outcome)
	}
	// Only the user can lift a block, and a command may well succeed in spite of one.
	for _, note := range blocked {
		v.screen.Line(Yellow, "    %s", Clip(note, blockedWidth))
	}
	if data.Diff != nil {
		v.screen.changes(*data.Diff)
	}
}

func (v *Live) output(lines []string, outcome events.Outcome) {
	hidden := max(len(lines)-previewLines, 0)
	// What went wrong comes at the end of a result.
	if outcome == events.OutcomeOK {
		lines = lines[:len(lines)-hidden]
	} else {
		lines = lines[hidden:]
	}
	for _, line := range lines {
		if line = Clip(line, v.screen.Width-4); line != "" {
			v.screen.Line(Dim, "    %s", line)
		}
	}
	if hidden > 0 {
		v.screen.Line(Dim, "    (%s more)", Count(hidden, "line"))
	}
}

// End closes the view, with a line of totals if anything was shown.
func (v *Live) End(s projections.Summary) {
	v.screen.EndLine()
	v.screen.Clear()
	if v.heading != "" {
		return
	}
	work := Count(s.Turns, "turn")
	if s.Kind == events.KindWorkflow {
		if work = Agents(s); v.Tree.Failed() > 0 {
			work += fmt.Sprintf(", %d failed", v.Tree.Failed())
		}
		for _, g := range v.Tree.Groups() {
			if v.screen.Redraws() {
				v.screen.row(groupRow(g, ""))
			}
		}
	}
	v.screen.Line(Dim, "%s after %s; %s", RunStatus(s), work, Spend(s.Usage, s.CostUSD))
}
