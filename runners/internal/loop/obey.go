package loop

import (
	"path/filepath"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/agent"
)

// obey records a command. Even one that changes nothing leaves an event, or a
// later delivery of it would act on a later run.
func (d *draft) obey(letter letter) {
	cmd := d.of.kit.Redactor(d.state.Settings.With(letter.Command.Settings)).Command(letter.Command)
	add := func(data events.Payload) {
		d.add(cmd.Actor, cmd.ID, data)
		d.events[len(d.events)-1].Proven = letter.proven
	}
	if d.state.Seq == 0 {
		add(cmd.Start(d.of.id, letter.Pool))
	}
	if d.state.Kind == events.KindSource || cmd.Source != nil {
		for _, data := range agent.ObeySource(d.state, cmd) {
			add(data)
		}
		return
	}
	// A workflow has one run and no conversation, so anything else only sees to it that this goes on.
	if isWorkflow := d.state.Kind == events.KindWorkflow; isWorkflow && (cmd.Verb == events.VerbSend || cmd.Verb == events.VerbCompact) ||
		cmd.Verb == events.VerbLaunch && (!isWorkflow || d.state.Run > 0) {
		cmd.Verb = events.VerbResume
	}
	if cmd.Direction != nil {
		add(*cmd.Direction)
	} else if starts := cmd.Verb == events.VerbSend || cmd.Verb == events.VerbResume; starts && letter.Pool != d.state.Pool && (cmd.Moves || !d.state.Running()) {
		add(events.SessionMoved{Pool: letter.Pool})
	}
	// The rules that come with an answer count only if the answer does.
	if cmd.Verb == events.VerbDecide && !d.state.Awaits(cmd.Answer.ID) {
		add(events.ApprovalIgnored(*cmd.Answer))
		return
	} else if cmd.Verb == events.VerbDecide {
		add(*cmd.Answer)
	}
	if cmd.Relocates && d.state.Workspace != "" && d.state.Worktree == nil && d.state.Portable == nil && filepath.IsAbs(string(cmd.Workspace)) {
		add(events.WorkspaceMoved{Workspace: cmd.Workspace})
	}
	if settings := d.state.Settings.With(cmd.Settings); !settings.Equal(d.state.Settings) || cmd.Verb == events.VerbUpdate && cmd.Direction == nil {
		add(events.SessionConfigured{Settings: settings})
	}
	if notice := d.state.Notices(); notice != "" && (cmd.Verb == events.VerbSend || cmd.Verb == events.VerbResume && d.state.Status != events.StatusCompleted) &&
		d.state.Kind != events.KindWorkflow {
		add(events.UserMessage{Text: notice})
	}
	switch cmd.Verb {
	case events.VerbRewind:
		refusal := d.state.Unsettled()
		if add(*cmd.Rewind); refusal != nil {
			d.record(events.RewindRefused{Command: cmd.ID, Error: *refusal})
		}
	case events.VerbSend:
		add(events.UserMessage{Text: events.Text(d.of.kit.RedactorOf(d.state).Text(string(cmd.Text)))})
	case events.VerbResume:
		add(events.SessionResumed{})
	case events.VerbCompact:
		add(events.CompactionRequested{})
	case events.VerbCancel:
		add(events.CancelRequested{})
	case events.VerbLaunch:
		add(*cmd.Workflow)
	case events.VerbReport:
		add(*cmd.Report)
	}
}
