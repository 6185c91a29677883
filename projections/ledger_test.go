package projections

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
)

func TestChangesFromAComparisonWithoutAttributionAreUnverified(t *testing.T) {
	stage := func(path events.Path) events.Payload {
		return events.CheckpointStaged{Change: events.Change{Path: path, After: events.FileState{Kind: events.FileRegular}}}
	}
	for name, test := range map[string]struct {
		prepared events.CheckpointPrepared
		portable *events.Portable
		want     []events.Path
	}{
		"a command":            {prepared: events.CheckpointPrepared{Tracking: events.TrackTree}, want: []events.Path{"first", "later"}},
		"children":             {prepared: events.CheckpointPrepared{Tracking: events.TrackChildren}, want: []events.Path{"first", "later"}},
		"a file tool's hook":   {prepared: events.CheckpointPrepared{Tracking: events.TrackFiles}, want: []events.Path{"later"}},
		"with attribution":     {prepared: events.CheckpointPrepared{Tracking: events.TrackTree, Attributed: true}},
		"a portable workspace": {prepared: events.CheckpointPrepared{Tracking: events.TrackTree}, portable: &events.Portable{}},
	} {
		t.Run(name, func(t *testing.T) {
			var state State
			var ledger Ledger
			for i, commit := range [][]events.Payload{
				{events.SessionStarted{Portable: test.portable}},
				{test.prepared, stage("first")},
				{stage("later"), events.CheckpointCompleted{}},
			} {
				for _, data := range commit {
					e := events.Event{Seq: state.Seq + 1, Time: time.Unix(int64(i), 0), Data: data}
					ledger.Apply(&state, e)
					state.Apply(e)
				}
			}
			var got []events.Path
			for _, change := range ledger.Checkpoints[0].Changes {
				if change.Unverified {
					got = append(got, change.Path)
				}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
