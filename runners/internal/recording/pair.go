package recording

import "github.com/spool-runtime/spool/events"

const noResult events.Text = "[The recording has no result for this call.]"

// pair gives every call its result, and returns the results of each draft in
// call order. It marks the arrivals that it used.
func (b *builder) pair() [][]Result {
	results := make([][]Result, len(b.drafts))
	// slots holds the result of every call so far, by the call's id.
	slots := map[string][]*Result{}
	for i, d := range b.drafts {
		calls := d.blocks.Calls()
		if len(calls) == 0 {
			continue
		}
		results[i] = make([]Result, len(calls))
		inTurn := map[string][]*Result{}
		for j, call := range calls {
			switch {
			case call.ID == "":
			case len(inTurn[call.ID]) > 0:
				b.repairs[idReusedInTurn]++
			case len(slots[call.ID]) > 0:
				b.repairs[idReusedAcrossTurns]++
			}
			inTurn[call.ID] = append(inTurn[call.ID], &results[i][j])
			slots[call.ID] = append(slots[call.ID], &results[i][j])
		}
		pairByID(inTurn, b.after(i))
		b.pairByPosition(results[i], inTurn[""], b.after(i))
	}
	b.pairAcrossTurns(slots)
	for _, turn := range results {
		for i := range turn {
			if turn[i].isOpen() {
				b.repairs[missingResult]++
				turn[i] = Result{Output: noResult, Outcome: events.OutcomeUnknown}
			}
		}
	}
	return results
}

// after returns what came between draft i and the next. For -1 it is what came first.
func (b *builder) after(i int) []*incomingMessage {
	if i+1 < len(b.drafts) {
		return b.drafts[i+1].before
	}
	return b.pending
}

func (r *Result) isOpen() bool { return r.Outcome == "" }

func (a *incomingMessage) isUnpairedResult() bool { return !a.isInput() && !a.paired }

func (a *incomingMessage) fill(r *Result) {
	*r = Result{Output: a.text, Outcome: a.outcome}
	a.paired = true
}

// pairByID gives the nth result with an id to the nth call with that id.
func pairByID(open map[string][]*Result, arrivals []*incomingMessage) {
	for _, a := range arrivals {
		if calls := open[a.callID]; a.callID != "" && len(calls) > 0 {
			a.fill(calls[0])
			open[a.callID] = calls[1:]
		}
	}
}

// pairByPosition pairs what is left of a turn where the result or the call has no id.
func (b *builder) pairByPosition(results []Result, withoutID []*Result, arrivals []*incomingMessage) {
	all := make([]*Result, len(results))
	for i := range results {
		all[i] = &results[i]
	}
	for _, a := range arrivals {
		if !a.isUnpairedResult() {
			continue
		}
		queue := &withoutID
		if a.callID == "" {
			queue = &all
		}
		for len(*queue) > 0 && !(*queue)[0].isOpen() {
			*queue = (*queue)[1:]
		}
		if len(*queue) > 0 {
			b.repairs[pairedByPosition]++
			a.fill((*queue)[0])
		}
	}
}

// pairAcrossTurns places results that were written before their call or after a
// later reply. It needs an id that only one call has: with any other, the result
// could be given to the wrong call.
func (b *builder) pairAcrossTurns(slots map[string][]*Result) {
	for i := -1; i < len(b.drafts); i++ {
		for _, a := range b.after(i) {
			if calls := slots[a.callID]; a.isUnpairedResult() && a.callID != "" && len(calls) == 1 && calls[0].isOpen() {
				b.repairs[movedResult]++
				a.fill(calls[0])
			}
		}
	}
}
