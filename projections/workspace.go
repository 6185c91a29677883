package projections

import "github.com/spool-runtime/spool/events"

// This file answers what code outside runners/internal/workspace needs to know of a session's files.

// WorkspaceKind returns where the session's files are kept.
func (s *State) WorkspaceKind() events.WorkspaceKind {
	switch {
	case s.Portable != nil:
		return events.WorkspacePortable
	case s.Worktree != nil:
		return events.WorkspaceWorktree
	default:
		return events.WorkspaceLocal
	}
}

// HasFiles reports whether the session has a workspace at all.
func (s *State) HasFiles() bool { return s.Workspace != "" || s.Portable != nil }

// Directory returns the directory that the session's sender has chosen for it to work in. It is "" if runners choose one.
func (s *State) Directory() events.Text {
	if s.Portable != nil {
		return ""
	}
	return s.Workspace
}

// Project returns the directory whose files the workspace has or was made from. It is "" for a clone, and for the copy that a portable session's child has.
func (s *State) Project() events.Text {
	switch {
	case s.Portable != nil && (s.Portable.Repo != nil || s.Portable.Manifest.IsZero()):
		return ""
	case s.Worktree != nil:
		return s.Worktree.Source
	default:
		return s.Workspace
	}
}

// InProject reports whether the session works in the user's own directory, and not in one that Spool has made.
func (s *State) InProject() bool { return s.WorkspaceKind() == events.WorkspaceLocal }

// Repo returns the repository that the workspace is a clone of, or nil.
func (s *State) Repo() *events.Repo {
	if s.Portable == nil {
		return nil
	}
	return s.Portable.Repo
}

// PendingClone returns the repository that must be cloned before the session has files, or nil.
func (s *State) PendingClone() *events.Repo {
	if s.Repo() == nil || !s.Portable.Manifest.IsZero() {
		return nil
	}
	return s.Repo()
}

// PendingWorktree reports whether the session has a worktree that no run holds.
func (s *State) PendingWorktree() bool { return s.Worktree != nil && s.Lease != LeaseHeld }

// MustTrackCommands reports whether the changes of commands are lost unless checkpoints have them.
func (s *State) MustTrackCommands() bool { return s.Portable != nil }
