package compaction_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
)

func TestLong_ManyPasses(t *testing.T) {
	text := func(longest int) *rapid.Generator[string] {
		return rapid.Custom(func(t *rapid.T) string {
			unit := rapid.SampledFrom([]string{"a", "é", "世界\n", "🙂", "because b. ", "\xff\x80", `"\`, " \n", "{:,]"}).Draw(t, "unit")
			return strings.Repeat(unit, rapid.IntRange(0, longest).Draw(t, "times"))
		})
	}
	calls := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) call {
		argument := text(60).Draw(t, "argument")
		return call{
			tool:      rapid.SampledFrom([]string{"shell", "bash", "read_file", "edit_file", "todowrite", "recall", "refund"}).Draw(t, "tool"),
			arguments: fmt.Sprintf(rapid.SampledFrom([]string{`{"command":%q}`, `{"path":%q}`, `{"path":%s`}).Draw(t, "form"), argument),
			output:    text(3000).Draw(t, "output"),
			outcome: rapid.SampledFrom([]events.Outcome{
				events.OutcomeOK, events.OutcomeError, events.OutcomeUnknown, events.OutcomeInterrupted, events.OutcomeRefused, events.OutcomeSkipped,
			}).Draw(t, "outcome"),
		}
	}), 0, 4)
	limits := rapid.OneOf(rapid.IntRange(0, 600), rapid.IntRange(600, 4000), rapid.IntRange(4000, 30000))

	rapid.Check(t, func(t *rapid.T) {
		s := start("Task: "+text(200).Draw(t, "task"), rapid.IntRange(0, 9).Draw(t, "keep"), limits.Draw(t, "limit"))
		for range 50 {
			for range rapid.IntRange(0, 2).Draw(t, "groups") {
				if rapid.IntRange(0, 3).Draw(t, "who") == 3 {
					s.user(text(400).Draw(t, "instruction"))
				} else {
					s.reply(text(200).Draw(t, "reply"), calls.Draw(t, "calls")...)
				}
			}
			if rapid.IntRange(0, 9).Draw(t, "change") == 9 {
				s.Limit, s.Missed = limits.Draw(t, "limit"), events.Text(text(200).Draw(t, "missed"))
			}
			count, size := len(s.Messages), s.tokens()
			_, ok := s.compact(t)
			if !ok && size <= s.Limit {
				t.Fatalf("a context of %d did not fit %d", size, s.Limit)
			}
			if size < s.Limit/2 && s.Limit > 600 && len(s.Messages) < min(count, s.KeepRecent) {
				t.Fatalf("%d messages were kept with room for %d", len(s.Messages), s.KeepRecent)
			}
		}
	})
}
