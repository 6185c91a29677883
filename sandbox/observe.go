package sandbox

import (
	"os"
	"sync"
	"time"

	"github.com/spool-runtime/spool/sandbox/internal/confine"
	"github.com/spool-runtime/spool/sandbox/internal/journal"
)

// observer keeps the journal of the call in hand, if it has one.
type observer struct {
	mu    sync.Mutex
	file  *os.File
	root  string
	began time.Time
	// box is the one that writes to the journal, once there is one.
	box *confine.Box
}

// Observe starts a journal, at path, of what the confined commands change in the workspace. began is when the
// caller started to read the tree that it will compare with. If a journal cannot be kept, its reader finds none.
// It ends at [Shell.EndObserving], or when this process dies.
func (s *Shell) Observe(path string, began time.Time) {
	s.EndObserving()
	o := s.options.Load()
	if !o.Confined || !confine.Supervises {
		return
	}
	file, err := journal.Create(path)
	if err != nil {
		return
	}
	s.enclosure.mu.Lock()
	defer s.enclosure.mu.Unlock()
	s.observer.mu.Lock()
	s.observer.file, s.observer.root, s.observer.began = file, realPath(o.Workspace), began
	s.observer.mu.Unlock()
	if box := s.enclosure.box; box != nil && box.Alive() {
		s.observer.attach(box)
	}
}

// Unobserved says that from now on something outside the sandbox may change files for the call.
func (s *Shell) Unobserved() {
	o := &s.observer
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.file != nil {
		o.append(journal.Part{Unobserved: time.Now()})
	}
}

// EndObserving completes the journal, if there is one.
func (s *Shell) EndObserving() {
	o := &s.observer
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.box != nil {
		_ = o.box.EndJournal() // the reader finds the journal incomplete
	}
	if o.file != nil {
		o.file.Close()
	}
	o.file, o.box = nil, nil
}

// attach hands the journal to a box, before any command starts in it.
func (o *observer) attach(box *confine.Box) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.file != nil && o.box != box {
		o.append(journal.Part{Opened: true})
		o.box = box
		_ = box.BeginJournal(o.file, o.root, o.began) // the reader finds the journal incomplete
	}
}

// append removes a journal that it cannot add to, which would otherwise pass for complete.
func (o *observer) append(part journal.Part) {
	if journal.Append(o.file, part) != nil {
		_ = os.Remove(o.file.Name())
	}
}
