package compaction

import "github.com/spool-runtime/spool/projections"

// cut is a place to part the messages, with the sizes in tokens that follow from it.
type cut struct {
	index int
	// frame is the summary with nothing in it but the task.
	frame int
	// kept is the messages that stay, with every result as short as it can be.
	kept int
	// instructions is the room that the user's later messages claim in the summary.
	instructions int
}

func (c cut) least() int { return c.frame + c.kept }

// chooseCut returns the cut that KeepRecent asks for, or else the nearest that
// fits, or else the smallest.
func chooseCut(in Input, n *notes) cut {
	cuts := possibleCuts(in, n)
	asked := 0
	for i, c := range cuts {
		if c.index <= len(in.Messages)-max(in.KeepRecent, 0) {
			asked = i
		}
	}
	// An old group is worth less than what the user said, and than an image or a PDF that the model has just asked for.
	for _, reserved := range []int{unseenPartTokens(in.Messages), 0} {
		for _, c := range cuts[asked:] {
			if c.least()+c.instructions+reserved <= in.Limit {
				return c
			}
		}
	}
	for _, c := range cuts[asked:] {
		if c.least() <= in.Limit {
			return c
		}
	}
	// That may be an earlier cut: a frame can be larger than the messages it stands for.
	smallest := cuts[0]
	for _, c := range cuts {
		if c.least() <= smallest.least() {
			smallest = c
		}
	}
	return smallest
}

// unseenPartTokens is the size of the parts in the results of the last reply.
func unseenPartTokens(messages []projections.Message) (tokens int) {
	for i := len(messages) - 1; i >= 0 && messages[i].Role == projections.RoleTool; i-- {
		for _, p := range messages[i].Parts {
			tokens += projections.PartTokens(p)
		}
	}
	return tokens
}

// possibleCuts lists, in order, the cuts that part no group and spare what must stay. The first cuts nothing.
func possibleCuts(in Input, n *notes) []cut {
	kept := 0
	for _, m := range in.Messages {
		kept += cappedTokens(m, minResultTokens)
	}
	said := 0
	for _, e := range n.of(topicInstruction) {
		said += instructionSize(e)
	}
	maxClaim := allowance(in) / 2
	claim := func() int {
		if said == 0 {
			return 0
		}
		return min((said+instructionsOverhead)/projections.BytesPerToken+1, maxClaim)
	}

	last := lastCut(in)
	cuts := make([]cut, 1, last+1)
	cuts[0] = cut{kept: kept}
	if in.Summary != "" {
		cuts[0].frame = min(frameTokens(len(in.Task.Content), n.Extent), projections.TextTokens(in.Summary))
		cuts[0].instructions = claim()
	}
	span := n.Extent
	for i, m := range in.Messages[:last] {
		kept -= cappedTokens(m, minResultTokens)
		span.add(m)
		if isInstruction(m, in.Task) {
			said += instructionSize(entry{Seq: m.Seq, Text: string(m.Content)})
		}
		if next := i + 1; next == len(in.Messages) || in.Messages[next].Role != projections.RoleTool {
			cuts = append(cuts, cut{index: next, frame: frameTokens(len(in.Task.Content), span), kept: kept, instructions: claim()})
		}
	}
	return cuts
}

// lastCut is the index of the first message that is never cut.
func lastCut(in Input) int {
	i := len(in.Messages)
	for i > 0 && in.Messages[i-1].Role == projections.RoleUser && in.Messages[i-1].Run >= in.Run {
		i--
	}
	if i == len(in.Messages) && i > 0 && in.KeepRecent > 0 {
		for i--; i > 0 && in.Messages[i].Role == projections.RoleTool; {
			i--
		}
	}
	return i
}
