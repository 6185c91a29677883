package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
)

const (
	// maxOverflows is how often one turn's request may be made smaller and sent again.
	maxOverflows = 3
	// A model's first briefFailures are waited out if the wait is at most briefWait,
	// since a fallback has nothing in its cache, and is the user's second choice.
	briefFailures, briefWait = 2, time.Second
)

// ModelState is the part of [State] that follows the requests to models, and what they cost.
type ModelState struct {
	// Request is the request for the next reply, and Asked is the last turn for which there was one.
	Request Request
	Asked   int
	// Models has what requests have shown of the model and its fallbacks.
	Models []ModelStatus
	// Usage is the session's own spend. Cost is that in dollars, unless some of it was Unpriced.
	Usage    events.Usage
	Cost     float64
	Unpriced bool
}

func (s *State) applyRequest(e events.Event) {
	switch data := e.Data.(type) {
	case events.ModelRequested:
		s.openRequest(data)
	case events.ModelFailed:
		s.failRequest(data)
	}
}

// Request tracks the attempts at one turn's reply.
type Request struct {
	// Seq is the latest model.requested event, and Time and Intent are its own.
	Seq    uint64
	Time   time.Time
	Intent events.ModelRequested
	// Profile prices the request, even if the settings change while it is open.
	Profile events.Profile
	// Open says that the owner has recorded the intent and no outcome yet.
	Open bool
	// Attempts counts the turn's requests. One that a crash cut short is neither a failure nor an overflow.
	Attempts, Failures, Overflows int
	// Unusable counts the failures that are [events.ModelFailed.Unusable].
	Unusable int
	// Waited is how much of the settings' RetryFor the turn will have used at its next attempt.
	Waited time.Duration
	// Overflowed says that the context must shrink before the next attempt.
	Overflowed bool
	// Fatal is set if there is no use in trying again.
	Fatal *events.Failure
}

// ModelStatus is what a session's requests have shown of one of its models.
type ModelStatus struct {
	Model events.ModelRef
	// Answered is the server that last gave a reply or an HTTP status.
	Answered string
	// Window is the context window that the server has stated, and ReplyCap the room that an overflow left for the reply.
	Window, ReplyCap int
	// Rejected lists the features that the model's requests do without.
	Rejected []events.Feature

	// The rest holds for one run. MaxTokens is the longest reply that the provider or the namespace's budget allows.
	MaxTokens int
	// Failures counts those since its last reply. Error is the latest, and RetryAt is when the model may be asked again.
	Failures int
	Error    events.Failure
	RetryAt  time.Time
	// Permanent is that of the latest failure.
	Permanent bool
}

func (m *ModelStatus) forgetFailures() {
	m.Failures, m.Error, m.RetryAt, m.Permanent = 0, events.Failure{}, time.Time{}, false
}

// StatusOf returns what is known of a model, which may be nothing.
func (s *State) StatusOf(ref events.ModelRef) ModelStatus {
	for i := range s.Models {
		if s.Models[i].Model == ref {
			return s.Models[i]
		}
	}
	return ModelStatus{Model: ref}
}

// setStatus makes a new list, since drafts share the old one.
func (s *State) setStatus(status ModelStatus) {
	s.Models = slices.DeleteFunc(slices.Clone(s.Models), func(m ModelStatus) bool { return m.Model == status.Model })
	s.Models = append(s.Models, status)
}

func (s *State) changeStatuses(change func(*ModelStatus)) {
	s.Models = slices.Clone(s.Models)
	for i := range s.Models {
		change(&s.Models[i])
	}
}

func (s *State) forgetWindows() {
	s.changeStatuses(func(m *ModelStatus) { m.Window, m.ReplyCap = 0, 0 })
}

// NextModel returns the model to ask next, and when: the first of the session's models that
// is not waiting out a failure, or else the one whose wait ends first.
func (s *State) NextModel(now time.Time) (events.ModelRef, time.Time) {
	var soonest ModelStatus
	for i, ref := range s.Settings.Models() {
		status := s.StatusOf(ref)
		wait := status.RetryAt.Sub(now)
		brief := wait <= briefWait && status.Failures <= briefFailures && !status.Permanent && s.Settings.MaxAttempts == 0
		if wait <= 0 || brief {
			return ref, status.RetryAt
		}
		if i == 0 || status.RetryAt.Before(soonest.RetryAt) {
			soonest = status
		}
	}
	return soonest.Model, soonest.RetryAt
}

// Retry is a run's wait for a model.
type Retry struct {
	// Error is why the model could not be asked, and At is when it is asked again.
	Error events.Failure `json:"error"`
	At    time.Time      `json:"at"`
}

// retry returns nil unless the turn's last attempt has failed and the next has to wait.
func (s *State) retry() *Retry {
	if !s.Running() || s.Request.Failures == 0 || s.Request.Open {
		return nil
	}
	ref, at := s.NextModel(s.Updated)
	if at.IsZero() {
		return nil
	}
	return &Retry{Error: s.StatusOf(ref).Error, At: at.UTC()}
}

// resetRetries forgets the failures of the turn, and the waits that they led to.
func (s *State) resetRetries() {
	s.Request.Failures, s.Request.Unusable, s.Request.Waited = 0, 0, 0
	s.changeStatuses(func(m *ModelStatus) {
		m.MaxTokens = 0
		m.forgetFailures()
	})
}

func (s *State) openRequest(data events.ModelRequested) {
	r := &s.Request
	r.Seq, r.Time, r.Intent, r.Profile, r.Open = s.Seq, s.Updated, data, s.Settings.Known(), true
	if !data.Fallback.IsZero() {
		r.Profile = data.Fallback
	}
	if data.Verify != nil {
		return
	}
	r.Attempts++
	s.Asked = s.Turns + 1
	r.Overflowed, s.Context.Fresh, s.Context.Verified, s.Context.Missed = false, false, false, ""
	if data.Extends {
		s.Context.Tokens += s.Growth(data.Update)
	}
	s.Context.Prefix = s.PrefixOf(data, s.At())
}

func (s *State) addUsage(usage events.Usage) {
	s.Usage = s.Usage.Plus(usage)
	s.Cost += s.Request.Profile.Cost(usage)
	s.Unpriced = s.Unpriced || !s.Request.Profile.Priced && !usage.IsZero()
}

func (s *State) failRequest(data events.ModelFailed) {
	r := &s.Request
	s.addUsage(data.Usage)
	r.Open = false
	status := s.StatusOf(r.Intent.Model)
	if data.Status != 0 {
		status.Answered = r.Intent.Server
	}
	switch {
	case data.Error.Code == events.CodeInterrupted, !slices.Contains(s.Settings.Models(), r.Intent.Model): // it says nothing of the next request
		return
	case r.Intent.Verify != nil: // the structured summary stands
		s.Context.Verified = true
	case data.Error.Code == events.CodeContextOverflow:
		s.noteOverflow(data, &status)
	case data.Rejected == events.FeatureEarlierThinking:
		s.Context.Prefix = Prefix{}
	case data.Rejected != "":
		status.Rejected = append(slices.Clip(status.Rejected), data.Rejected)
	case data.MaxTokens > 0:
		status.MaxTokens = data.MaxTokens
	case data.RetryIn > 0:
		s.scheduleRetry(data, status)
		return
	default:
		r.Fatal = &data.Error
		// If attachments were blamed, the request has now failed without them too, so the next run tries them again.
		status.Rejected = slices.DeleteFunc(slices.Clone(status.Rejected), func(f events.Feature) bool {
			return f == events.FeatureImages || f == events.FeaturePDFs
		})
	}
	s.setStatus(status)
}

func (s *State) scheduleRetry(data events.ModelFailed, status ModelStatus) {
	r := &s.Request
	r.Failures++
	if data.Unusable() {
		r.Unusable++
	}
	status.Failures++
	status.Error, status.RetryAt, status.Permanent = data.Error, s.Updated.Add(data.RetryIn), data.Permanent
	s.setStatus(status)
	_, next := s.NextModel(s.Updated)
	r.Waited = data.Waited + max(next.Sub(s.Updated), 0)
}

func (s *State) noteOverflow(data events.ModelFailed, status *ModelStatus) {
	r, sizes := &s.Request, data.Overflow
	r.Overflows++
	if r.Overflows > maxOverflows {
		r.Fatal = &data.Error
	}
	status.Window, s.Context.Tokens = cmp.Or(sizes.Window, status.Window), cmp.Or(sizes.Input, s.Context.Tokens)
	// If the input fits, it was the room for the reply that did not. That cure gets one try.
	replyFillsIt := sizes.Input > 0 && sizes.Input <= Threshold(sizes.Window) && r.Overflows == 1
	if replyFillsIt {
		status.ReplyCap = sizes.Window - sizes.Input
	}
	r.Overflowed = !replyFillsIt
}

// noteModelReplied notes that the model of the open request has replied.
func (s *State) noteModelReplied(window int) {
	intent := s.Request.Intent
	status := s.StatusOf(intent.Model)
	if status.Answered == intent.Server && status.Failures == 0 && window == 0 { // as in most turns
		return
	}
	status.Answered, status.Window = intent.Server, cmp.Or(window, status.Window)
	status.forgetFailures()
	s.setStatus(status)
}
