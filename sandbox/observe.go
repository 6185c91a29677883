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
	scope journal.Scope
	// box is the one that writes to the journal, once there is one.
	box *confine.Box
	// carries says that a background command was running when the last journal ended.
	carries bool
}

// Observe starts a journal, at path, of what the confined commands change in the workspace. began is when the
// caller started to read the tree that it will compare with. With hashes, the journal says what the commands left
// in each file, for a session whose siblings may change it next. If a journal cannot be kept, its reader finds none.
// It ends at [Shell.EndObserving], or when this process dies.
func (s *Shell) Observe(path string, began time.Time, hashes bool) {
	s.observer.abandon()
	o := s.options.Load()
	if !o.Confined || !confine.Supervises {
		return
	}
	file, err := journal.Create(path)
	if err != nil {
		return
	}
	s.shared.mu.Lock()
	defer s.shared.mu.Unlock()
	s.observer.mu.Lock()
	s.observer.file, s.observer.scope = file, journal.Scope{Root: realPath(o.Workspace), Began: began, Hashes: hashes}
	s.observer.mu.Unlock()
	if box := s.shared.box; box != nil && box.Alive() {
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

// EndObserving completes the journal, if there is one. Background commands can change no path until resume is
// called, so that the caller can read the tree as the journal has it. What they do afterwards goes into the next journal.
func (s *Shell) EndObserving() (resume func()) {
	busy := s.Busy()
	o := &s.observer
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.drop()
	if o.file != nil {
		o.carries = false
	}
	if o.box == nil {
		return func() {}
	}
	resume, err := o.box.EndJournal(busy)
	if err != nil {
		return func() {} // the reader finds the journal incomplete
	}
	o.carries = busy
	return resume
}

// HasUnjournaled reports whether background commands may have made changes that no complete journal has.
func (s *Shell) HasUnjournaled() bool {
	o := &s.observer
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.carries
}

// abandon leaves a journal that nobody will read incomplete, so that the box keeps its changes for the next.
func (o *observer) abandon() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.drop()
}

func (o *observer) drop() {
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
		_ = box.BeginJournal(o.file, o.scope) // the reader finds the journal incomplete
	}
}

// append removes a journal that it cannot add to, which would otherwise pass for complete.
func (o *observer) append(part journal.Part) {
	if journal.Append(o.file, part) != nil {
		_ = os.Remove(o.file.Name())
	}
}
