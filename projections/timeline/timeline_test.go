package timeline_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/timeline"
)

// play returns the items of type T that a timeline gives for some events.
func play[T any](tl *timeline.Timeline, payloads ...events.Payload) (items []T) {
	for _, data := range payloads {
		for _, item := range tl.Apply(events.Event{Actor: "user:ann", Data: data}) {
			if wanted, ok := item.(T); ok {
				items = append(items, wanted)
			}
		}
	}
	return items
}

func check[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(timeline.Member{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// notesIn returns the texts of the notes that a view shows for some events.
func notesIn(view timeline.Views, payloads ...events.Payload) (texts []string) {
	for _, note := range play[timeline.Note](&timeline.Timeline{}, payloads...) {
		if note.For(view) {
			texts = append(texts, note.Text)
		}
	}
	return texts
}

func TestARunWithACallThatIsApproved(t *testing.T) {
	var (
		call     = timeline.Call{Reply: 1, Tool: "write_file", Arguments: `{"path":"a"}`}
		prompt   = events.UserMessage{Text: "write"}
		proposes = events.AssistantMessage{Blocks: events.Blocks{{Kind: events.BlockCall, Tool: call.Tool, Arguments: call.Arguments}}}
		asks     = events.ApprovalRequested{ID: "a1", Tool: call.Tool}
		result   = events.ToolFinished{Tool: call.Tool, Outcome: events.OutcomeOK}
		answers  = events.AssistantMessage{Blocks: events.Blocks{{Kind: events.BlockText, Text: "done"}}}
		end      = events.RunFinished{Status: events.StatusCompleted}
	)
	got := play[timeline.Item](&timeline.Timeline{},
		events.SessionStarted{Workspace: "/w"}, prompt, events.SessionClaimed{}, events.ModelRequested{}, proposes, asks,
		events.ApprovalDecided{ID: "a1", Decision: events.Approved}, events.ToolStarted{Tool: call.Tool},
		events.CheckpointPrepared{Tracking: events.TrackFiles}, events.CheckpointStaged{}, result, events.ModelRequested{}, answers, end)
	check(t, []timeline.Item{
		timeline.Workspace{Dir: "/w"}, timeline.Prompt{UserMessage: prompt}, timeline.DraftEnd{}, timeline.Claim{},
		timeline.DraftStart{}, timeline.DraftEnd{Kept: true}, timeline.Reply{AssistantMessage: proposes, Interim: true}, timeline.Proposal{Call: call},
		timeline.Question{Call: call, ApprovalRequested: asks}, timeline.Answer{Call: call},
		timeline.Note{In: timeline.InTerminal | timeline.InFile, Text: "a1 approved by user:ann", Detail: true},
		timeline.Start{Call: call}, timeline.Change{Call: call}, timeline.Result{Call: call, ToolFinished: result},
		timeline.DraftStart{}, timeline.DraftEnd{Kept: true}, timeline.Reply{AssistantMessage: answers},
		timeline.DraftEnd{}, timeline.End{RunFinished: end},
	}, got)
}

func TestAScriptsCallHasAChildAndAReturn(t *testing.T) {
	var tl timeline.Timeline
	call := timeline.Call{Index: 3, Tool: "agent", Arguments: `{"name":"writer","prompt":"write"}`}
	check(t, []timeline.Proposal{{Call: call, ByScript: true}},
		play[timeline.Proposal](&tl, events.WorkflowCalled{Call: 3, Kind: events.KindAgent, Label: "writer", Prompt: "write"}))
	member := timeline.MemberChange{Member: &timeline.Member{Session: "c", Kind: events.KindAgent, Name: "writer", Status: events.StatusRunning}}
	check(t, []timeline.Item{timeline.Start{Call: call, Child: "c"}, member}, play[timeline.Item](&tl, events.ChildStarted{Call: 3, Child: "c"}))
	returned := events.WorkflowReturned{Call: 3, Child: "c", Status: events.StatusCompleted}
	check(t, []timeline.Return{{Call: call, WorkflowReturned: returned}}, play[timeline.Return](&tl, returned))
}

func TestATimelineThatBeginsInAReply(t *testing.T) {
	var tl timeline.Timeline
	tl.Resume([]projections.Call{{Tool: "shell", Arguments: `{"command":"ls"}`}})
	check(t, []timeline.Start{
		{Call: timeline.Call{Tool: "shell", Arguments: `{"command":"ls"}`}},
		{Call: timeline.Call{Index: 7, Tool: "read_file"}},
	}, play[timeline.Start](&tl, events.ToolStarted{Tool: "shell"}, events.ToolStarted{Call: 7, Tool: "read_file"}))
}

func TestARewindsChangesBelongToNoCall(t *testing.T) {
	check(t, nil, play[timeline.Change](&timeline.Timeline{},
		events.CheckpointPrepared{Tracking: events.TrackTree}, events.CheckpointPrepared{Tracking: events.TrackRewind}, events.CheckpointStaged{}))
}

func TestARewindCountsAForksOwnEvents(t *testing.T) {
	check(t, []timeline.Rewind{{After: 5}, {After: 0}}, play[timeline.Rewind](&timeline.Timeline{},
		events.SessionStarted{Fork: &events.Point{Seq: 10}},
		events.RewindApplied{Conversation: 15}, events.RewindApplied{}, events.RewindApplied{Conversation: 4}))
}

func TestOnlyAClaimWithNoReleaseIsATakeover(t *testing.T) {
	check(t, []string{"Runner c took over from one that had stopped"}, notesIn(timeline.InConsole,
		events.SessionClaimed{Runner: "a"}, events.SessionReleased{}, events.SessionClaimed{Runner: "b"}, events.SessionClaimed{Runner: "c"}))
}

func TestEachViewHearsOfARetry(t *testing.T) {
	busy := events.Failure{Message: "busy"}
	failures := []events.Payload{
		events.ModelFailed{Error: busy, RetryIn: time.Second},
		events.ModelFailed{Error: busy, RetryIn: 2 * time.Second},
		events.ModelFailed{Error: busy},
	}
	check(t, []string{"retrying in 1s: busy", "retrying in 2s: busy"}, notesIn(timeline.InTerminal, failures...))
	check(t, []string{"retrying in 2s: busy"}, notesIn(timeline.InFile, failures...))
	check(t, []string{"The request failed, and is sent again: busy"}, notesIn(timeline.InEditor, failures[1:]...))
	check(t, []string{"The request failed: busy It is sent again after 2s.", "The request failed: busy"}, notesIn(timeline.InConsole, failures[1:]...))
}

func TestAWarningComesOnceAndNotFromThePast(t *testing.T) {
	var tl timeline.Timeline
	built := events.PromptBuilt{Warnings: []events.Text{"AGENTS.md is too large"}}
	check(t, nil, tl.Recall(events.Event{Data: built}))
	check(t, []timeline.Warning{{Text: "AGENTS.md is too large"}}, play[timeline.Warning](&tl, built, built))
}
