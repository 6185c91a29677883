package projections

import "github.com/spool-runtime/spool/events"

// FileVersions returns, by path, the content of each file that the session has found, read or changed.
func (l *Ledger) FileVersions() map[events.Path][]events.Hash {
	versions := map[events.Path][]events.Hash{}
	add := func(changes []events.Change) {
		for _, change := range changes {
			for _, image := range []events.FileState{change.Before, change.After} {
				if image.Kind == events.FileRegular {
					versions[change.Path] = append(versions[change.Path], image.Hash)
				}
			}
		}
	}
	if l.Bound != nil {
		add(l.Bound.Changes)
	}
	for _, c := range l.Checkpoints {
		add(c.Changes)
	}
	for _, r := range l.readings {
		if r.Path != "" {
			versions[r.Path] = append(versions[r.Path], r.Hash)
		}
	}
	return versions
}
