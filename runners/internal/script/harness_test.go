package script

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
)

// header puts the body of a test's script on line 2.
const header = "export const meta = { name: 'n', description: 'd' };\n"

func start(t testing.TB, s Setup) (*Worker, Step) {
	t.Helper()
	s.File, s.Source = "w.js", header+s.Source
	w, step, err := Start(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w, step
}

func deliver(t testing.TB, w *Worker, results ...Result) []Step {
	t.Helper()
	steps, err := w.Deliver(t.Context(), results...)
	if err != nil {
		t.Fatal(err)
	}
	return steps
}

// run answers every call with null, in order, until the script ends.
func run(t testing.TB, s Setup) ([]Step, error) {
	t.Helper()
	s.File, s.Source = "w.js", header+s.Source
	w, step, err := Start(t.Context(), s)
	t.Cleanup(w.Close)
	steps := []Step{step}
	for i := 0; err == nil && !steps[len(steps)-1].Done; i++ {
		var more []Step
		more, err = w.Deliver(t.Context(), Result{Index: i})
		steps = append(steps, more...)
	}
	return steps, err
}

// outline gives the prompts, notes and result of some steps, with a bar between steps.
func outline(steps ...Step) string {
	var parts []string
	for _, step := range steps {
		var words []string
		for _, o := range step.Outputs {
			if o.Call != nil {
				words = append(words, o.Call.Prompt)
			} else {
				words = append(words, fmt.Sprintf("%s(%s)", o.Note.Kind, o.Note.Text))
			}
		}
		if step.Done {
			words = append(words, "="+string(step.Result))
		}
		parts = append(parts, strings.Join(words, " "))
	}
	return strings.Join(parts, "|")
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// wantFault takes a place such as "2:7", or only a line.
func wantFault(t testing.TB, err error, kind ErrorKind, at, words string) {
	t.Helper()
	fault, ok := errors.AsType[*Error](err)
	if !ok {
		t.Fatalf("got %v, want a fault of kind %s", err, kind)
	}
	if fault.Kind != kind || !strings.HasPrefix(err.Error(), "w.js:"+at+":") || !strings.Contains(fault.Message, words) {
		t.Errorf("got %s, %v\nwant %s at %s with %q", fault.Kind, err, kind, at, words)
	}
	if !errors.Is(err, events.ErrInvalid) {
		t.Errorf("%v does not match ErrInvalid", err)
	}
}

func wantOrdinary(t testing.TB, err error) {
	t.Helper()
	if err == nil || errors.Is(err, events.ErrInvalid) {
		t.Errorf("got %v, want an error that blames no input", err)
	}
}
