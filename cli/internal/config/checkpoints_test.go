package config

import (
	"slices"
	"testing"

	"github.com/spool-runtime/spool/events"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"1": 1, "500k": 500 << 10, "2MiB": 2 << 20, "1.5 m": 3 << 19, "2MB": 2e6, "1_000B": 1000, "1G": 1 << 30,
		"": 0, "0": 0, "-1": 0, "k": 0, "0.5": 0, "2GiB": 0, "1e3": 0, "1,5M": 0, "NaN": 0, "3 miles": 0,
	} {
		var s events.Settings
		err := set(rows["max-file-size"], &s, text)
		if got := s.Limits.FileSize; got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %d (%v), want %d", text, got, err, want)
		}
	}
}

func TestLimitsFromEverySource(t *testing.T) {
	r := resolve(t, sources{
		flags: []string{"--max-file-size", "1k"}, env: map[string]string{"SPOOL_MAX_FILES": "2"},
		project: "max_change_size: 3k", user: "checkpoints: Files\nmax_kept_size: 4k",
	})
	want := events.Settings{Checkpoints: events.CoverFiles, Limits: events.Limits{FileSize: 1 << 10, Files: 2, TotalSize: 3 << 10, KeptSize: 4 << 10}}
	if got := r.fresh(t); !got.Equal(want) {
		t.Errorf("got %+v", got)
	}
}

func TestProjectCannotLowerCoverage(t *testing.T) {
	for _, c := range []struct {
		sources
		want     events.Settings
		warnings int
	}{
		{sources{project: "checkpoints: FILES\nmax_kept_size: 1MiB"}, events.Settings{}, 2},
		{sources{project: "max_kept_size: 100MiB", user: "max_kept_size: 1GiB"}, events.Settings{Limits: events.Limits{KeptSize: 1 << 30}}, 1},
		{sources{project: "checkpoints: all\nmax_kept_size: 1GiB", user: "checkpoints: files"},
			events.Settings{Checkpoints: events.CoverAll, Limits: events.Limits{KeptSize: 1 << 30}}, 0},
	} {
		r := resolve(t, c.sources)
		if got := r.fresh(t); !got.Equal(c.want) || len(r.warnings) != c.warnings {
			t.Errorf("%q gives %+v, and warns %q", c.project, got, r.warnings)
		}
	}
}

func TestStoreArgsAreTheFlagsWithNoPassword(t *testing.T) {
	r := resolve(t, sources{flags: []string{"--nats", "nats://ann:hunter2@127.0.0.1:1", "--data", "d"}, user: "namespace: n"})
	if got := r.StoreArgs(); !slices.Equal(got, []string{"--data", "d", "--nats", "nats://127.0.0.1:1"}) {
		t.Errorf("got %q", got)
	}
}
