package loop

import "testing"

// Two calls can run one session at once. The first must then turn to the log, and not wait for ever.
func TestAnOutcomeThatIsDisplacedGivesUp(t *testing.T) {
	var r Runner
	first, _ := r.Expect("s", "a")
	_, forget := r.Expect("s", "b")
	defer forget()
	if _, known := first.Wait(t.Context()); known {
		t.Error("it has a summary")
	}
}
