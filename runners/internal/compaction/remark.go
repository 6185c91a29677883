package compaction

import (
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text/excerpt"
)

const (
	maxRemarkBytes   = 800
	maxDecisionBytes = 300
	// decisionWindow is how much of the end of a reply is searched. Conclusions come last.
	decisionWindow = 1500
)

// decisionCues tell a choice or a finding from narration such as "Let me look at the file". Earlier ones are stronger.
var decisionCues = [...]string{
	"decid", "decision", "root cause", "the fix", "instead", "rather than", "issue is", "problem is", "bug is",
	"because", "turns out", "found that", "i chose", "ll use ", "going with", "need to", "suggests", "indicat", "confirm",
}

// spoken returns the words of a reply. Reasoning that a model wrote inline counts only if there is nothing else.
func spoken(blocks events.Blocks) string {
	text := string(blocks.Text())
	thought, said, _ := strings.Cut(text, "</think>")
	said = strings.TrimSpace(said)
	if said != "" {
		return said
	}
	return strings.TrimSpace(strings.TrimPrefix(thought, "<think>"))
}

// decision returns what is worth keeping of a reply, or "". An answer always
// is: the user's next message may make no sense without it.
func decision(text string, answer bool) string {
	if answer {
		return oneLine(text, maxDecisionBytes)
	}
	text = excerpt.Tail(text, decisionWindow)
	folded := fold(text)
	for _, cue := range decisionCues {
		if i := strings.Index(folded, cue); i >= 0 {
			return oneLine(sentenceAt(text, i), maxDecisionBytes)
		}
	}
	return ""
}

func sentenceAt(text string, i int) string {
	closes := func(j int) bool {
		return text[j] == '\n' && (j == 0 || text[j-1] != ':') ||
			text[j] == ' ' && j > 0 && strings.IndexByte(".!?", text[j-1]) >= 0
	}
	start, end := i, i
	for start > 0 && !closes(start-1) {
		start--
	}
	for end < len(text) && !closes(end) {
		end++
	}
	return text[start:end]
}
