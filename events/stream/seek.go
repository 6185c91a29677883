package stream

import "context"

// SeekBefore puts the cursor at the last snapshot before an event, so that the end of a log costs less than
// all of it. The chain before that goes unchecked. Where it fails, as in a log that has moved, the cursor stays.
func (l *Log) SeekBefore(ctx context.Context, seq uint64) {
	for want, later := Live, Position(0); seq > 1 && want != 0; {
		commit, at, err := l.Get(ctx, want)
		if err != nil || at == 0 || later != 0 && at >= later {
			return
		}
		if commit.Head().Seq < seq {
			l.Seek(commit, at)
			return
		}
		want, later = Position(commit.SnapshotHint), at
	}
}

// SeekEnd puts the cursor after the newest commit. The chain before it goes unchecked.
func (l *Log) SeekEnd(ctx context.Context) error {
	commit, at, err := l.Get(ctx, Live)
	if err == nil && at != 0 {
		l.Seek(commit, at)
	}
	return err
}
