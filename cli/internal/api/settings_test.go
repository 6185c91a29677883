package api

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
)

func changeOf(t *testing.T, body string, server events.Settings) (events.Settings, error) {
	request := httptest.NewRequestWithContext(t.Context(), "POST", "/", strings.NewReader(body))
	in, err := read[struct{ settings }](&call{Request: request, w: httptest.NewRecorder()})
	if err != nil {
		return events.Settings{}, err
	}
	return in.change(server)
}

func TestAClientChoosesOnlyWhatTheTableAllows(t *testing.T) {
	for _, row := range events.AllSettings() {
		_, err := changeOf(t, fmt.Sprintf("{%q: null}", row.Key), events.Settings{})
		if refused := err != nil; refused != (row.HTTP == events.HTTPNever) {
			t.Errorf("%s gives %v", row.Key, err)
		}
	}
}

func TestSettingsInABody(t *testing.T) {
	got, err := changeOf(t, `{"Max_Turns": 3, "retry_for": "90s", "fallback_model": "a/b, c/d", "deny": ["Bash"], "net": "none"}`, events.Settings{MaxTurns: 3})
	want := events.Settings{
		MaxTurns: 3, RetryFor: 90 * time.Second, FallbackModels: []events.ModelRef{"a/b", "c/d"},
		Permissions: events.Permissions{Deny: []events.Rule{"Bash"}}, Sandbox: events.Sandbox{Net: events.NetNone},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestAClientCannotExceedTheServer(t *testing.T) {
	server := events.Settings{MaxTurns: 3, MaxUSD: 1}
	for body, want := range map[string]string{
		`{"max_turns": 4}`:        "max_turns is 4, and the server allows 3",
		`{"max_turns": "4"}`:      "max_turns cannot be of type string",
		`{"token_budget": -1}`:    "token_budget is negative",
		`{"net": "all"}`:          "net is all, and the server allows registries",
		`{"model": "recorded/f"}`: "a recorded model is a file of the server",
		`{"max_turns": 1} {}`:     "something follows the object",
	} {
		if _, err := changeOf(t, body, server); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", body, err, want)
		}
	}
	defined := events.Settings{MaxTurns: 2, MaxUSD: events.None, TokenBudget: 9}
	if diff := cmp.Diff(events.Settings{MaxTurns: 2, MaxUSD: 1, TokenBudget: 9}, capped(defined, server)); diff != "" {
		t.Errorf("a definition's limits: %s", diff)
	}
}
