package agent

import (
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/family"
	"github.com/spool-runtime/spool/runners/internal/loop"
)

// failuresBeforeCompaction is how often the first model may fail before the context is compacted
// to fit a fallback. The waits after these failures add up to about a minute.
const failuresBeforeCompaction = 6

// fallBack makes a new plan one for a fallback model, with that model's window and prices.
func (p *planner) fallBack(k *requestPlan, ref events.ModelRef) {
	k.State, k.llm, k.fallback = k.Draft(), p.Models[ref], true
	settings := &k.Settings
	settings.Model, settings.Profile = ref, p.Host.Models.Profile(ref)
	settings.Profile.Model = ref // even if nothing is known of it
	settings.ContextWindow = guard.Lower(settings.ContextWindow, settings.Profile.Window)
}

// skipReason returns why a plan's fallback model is not asked now, or nil. s is the session's own state.
func skipReason(k *requestPlan, s *projections.State) *events.ModelFailed {
	if !k.fallback {
		return nil
	}
	if unpriced, _ := family.Budget(k.State).Check(); unpriced != nil {
		return new(unusable(k, *unpriced))
	}
	first := s.StatusOf(s.Settings.Model)
	wait := first.RetryAt.Sub(s.Updated)
	maySoonReturn := first.Failures <= failuresBeforeCompaction && wait <= time.Minute && !first.Permanent
	if due(k.State) == "" || due(s) != "" || !maySoonReturn {
		return nil
	}
	cause := events.Failuref(events.CodeContextTooLarge, "the fallback %s would need a compaction, so %s is tried again first", k.Settings.Model, first.Model)
	return &events.ModelFailed{Error: *cause, RetryIn: max(wait, time.Millisecond)}
}

// unusable returns the failure of a fallback model that this run cannot use.
func unusable(k *requestPlan, cause events.Failure) events.ModelFailed {
	cause = *events.Failuref(cause.Code, "the fallback %s is passed over: %s", k.Settings.Model, cause.Message)
	return events.ModelFailed{Error: cause, RetryIn: k.Settings.RetryFor, Permanent: true}
}

// passOver records a request that is not sent, so that the fold chooses the next model and counts the wait.
func (p *planner) passOver(k *requestPlan, failed events.ModelFailed) loop.Step {
	step := p.intend(k, events.ModelRequested{Attempt: k.Request.Attempts + 1})
	if _, isIntent := step.(loop.Intent); !isIntent || failureIn(step) != nil {
		return step
	}
	failed.Unsent, failed.Waited = true, k.Request.Waited
	return loop.Intent(append(loop.EventsOf(step), failed))
}

// failureIn returns the failure with which a step ends the run, or nil.
func failureIn(step loop.Step) *events.Failure {
	for _, data := range loop.EventsOf(step) {
		if end, ok := data.(events.RunFinished); ok {
			return end.Error
		}
	}
	return nil
}
