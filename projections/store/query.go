package store

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// Sessions returns every session, the newest first.
func (p *DB) Sessions() ([]projections.Summary, error) {
	all, err := askAny(p, question{Topic: askSessions}, func(db *pebble.DB) ([]projections.Summary, error) {
		return list[projections.Summary](db, []byte{byte(summaries)})
	})
	slices.SortStableFunc(all, func(a, b projections.Summary) int { return b.Created.Compare(a.Created) })
	return all, err
}

// Session returns one session, and whether it is in the log.
func (p *DB) Session(id events.SessionID) (projections.Summary, bool, error) {
	summary, err := askAny(p, question{Topic: askSession, Session: id}, func(db *pebble.DB) (projections.Summary, error) {
		return get[projections.Summary](db, summaries.key(id))
	})
	return summary, summary.Session != "", err
}

// Messages returns a session's transcript, less what was rewound. Prompts that wait for the current step to end come last.
func (p *DB) Messages(id events.SessionID) ([]projections.Message, error) {
	return askAny(p, question{Topic: askMessages, Session: id}, func(db *pebble.DB) ([]projections.Message, error) {
		f, all, err := readMessages(db, id)
		return append(f.State.Current(all), f.State.Queued...), err
	})
}

// readMessages returns all that a session has had, with those that it inherits.
func readMessages(db *pebble.DB, id events.SessionID) (fold, []projections.Message, error) {
	f, err := get[fold](db, folds.key(id))
	var inherited []projections.Message
	if fork := f.State.Fork; err == nil && fork != nil {
		if _, inherited, err = readMessages(db, fork.Session); err == nil && len(inherited) < f.Inherited {
			err = cacheError{errors.New("a fork is ahead of its source")}
		}
	}
	if err != nil {
		return f, nil, err
	}
	own, err := list[projections.Message](db, messages.key(id))
	return f, append(inherited[:f.Inherited], own...), err
}

// Passes returns a session's compactions in order, with those that it inherits
// and less those that were rewound. Their indexes are into [DB.Messages].
func (p *DB) Passes(id events.SessionID) ([]projections.Pass, error) {
	return askAny(p, question{Topic: askPasses, Session: id}, func(db *pebble.DB) ([]projections.Pass, error) {
		f, all, err := readPasses(db, id)
		all = slices.DeleteFunc(all, func(pass projections.Pass) bool { return !f.State.Stands(pass.Seq) })
		for i, pass := range all {
			for _, gap := range f.State.Context.Gaps {
				all[i].From -= max(min(pass.From, gap.To)-gap.From, 0)
				all[i].To -= max(min(pass.To, gap.To)-gap.From, 0)
			}
		}
		return all, err
	})
}

func readPasses(db *pebble.DB, id events.SessionID) (fold, []projections.Pass, error) {
	f, err := get[fold](db, folds.key(id))
	var inherited []projections.Pass
	if fork := f.State.Fork; err == nil && fork != nil {
		_, inherited, err = readPasses(db, fork.Session)
	}
	if err != nil {
		return f, nil, err
	}
	own, err := list[projections.Pass](db, passes.key(id))
	return f, append(slices.DeleteFunc(inherited, func(p projections.Pass) bool { return p.Seq > f.State.Base }), own...), err
}

// Receipts returns the results of a session's calls, in the order of the log.
func (p *DB) Receipts(id events.SessionID) ([]projections.Receipt, error) {
	return askAny(p, question{Topic: askReceipts, Session: id}, func(db *pebble.DB) ([]projections.Receipt, error) { return readReceipts(db, id) })
}

func readReceipts(db *pebble.DB, id events.SessionID) ([]projections.Receipt, error) {
	rows, err := list[receiptRow](db, receipts.key(id))
	if err != nil {
		return nil, err
	}
	all := make([]projections.Receipt, len(rows))
	for i, row := range rows {
		message, err := get[projections.Message](db, messages.row(id, row.Message))
		if err != nil {
			return nil, err
		}
		all[i] = row.Receipt
		all[i].Output = message.Content
	}
	return all, nil
}
