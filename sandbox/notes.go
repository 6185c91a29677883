package sandbox

import (
	"fmt"
	"slices"
	"sync"
)

// maxNotes bounds the notes that wait to be told.
const maxNotes = 6

// Notes returns what the sandbox has had to say since the last call, in sentences
// for the model: above all the connections that it blocked, as clients seldom show why.
func (s *Shell) Notes() []string { return s.notes.take() }

type noteList struct {
	mu       sync.Mutex
	notes    []string
	overflow bool
}

func (n *noteList) addf(format string, args ...any) {
	note := fmt.Sprintf("%.380s", fmt.Sprintf(format, args...))
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case slices.Contains(n.notes, note):
	case len(n.notes) == maxNotes:
		n.overflow = true
	default:
		n.notes = append(n.notes, note)
	}
}

func (n *noteList) take() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	notes := n.notes
	if n.overflow {
		notes = append(notes, "Further notes of the sandbox were left out.")
	}
	n.notes, n.overflow = nil, false
	return notes
}
