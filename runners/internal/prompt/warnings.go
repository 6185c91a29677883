package prompt

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spool-runtime/spool/events"
)

// maxWarnings keeps the event that records them small.
const maxWarnings = 50

// warnings collects the faults that do not stop a load, in the order found.
type warnings struct {
	kept    []events.Text
	dropped int
}

func (w *warnings) add(fault error) {
	switch text := events.Text(fault.Error()); {
	case slices.Contains(w.kept, text):
	case len(w.kept) == maxWarnings:
		w.dropped++
	default:
		w.kept = append(w.kept, text)
	}
}

func (w *warnings) list() []events.Text {
	if w.dropped == 0 {
		return w.kept
	}
	return append(slices.Clip(w.kept), events.Text(fmt.Sprintf("%d more warnings are not shown: fix those above to see them", w.dropped)))
}

func (w *warnings) addAll(other warnings) {
	for _, text := range other.kept {
		w.add(errors.New(string(text)))
	}
	w.dropped += other.dropped
}
