package provider

import (
	"cmp"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/provider/catalog"
	"github.com/spool-runtime/spool/runners/internal/provider/render"
)

// minBudget is the least thinking that Anthropic lets a request ask for.
const minBudget = 1024

// budgets has the tokens of thinking that stand for each effort.
var budgets = map[events.Effort]int{
	events.EffortLow: 2048, events.EffortMedium: 8192, events.EffortHigh: 16384, events.EffortXHigh: 24576, events.EffortMax: 32768,
}

// ReplyLimit returns the bound on the reply to send when the user has set none, or 0 to send none.
func (c *Client) ReplyLimit(ref events.ModelRef, known events.Profile) int {
	switch c.version {
	case render.AnthropicV2: // the API has no default
		return cmp.Or(known.MaxOutput, render.DefaultMaxTokens(c.version, ref))
	case render.DeepSeekV1: // its default is below the model's limit
		return known.MaxOutput
	default: // these default to the model's limit, and OpenAI charges a stated bound to the limit per minute
		return 0
	}
}

// Reasoning maps an effort, which may be empty, to what a model has. maxTokens is the request's bound on the reply.
func (c *Client) Reasoning(ref events.ModelRef, effort events.Effort, maxTokens int) (r events.Reasoning) {
	entry, known := catalog.Find(ref)
	switch {
	case !known && c.version == render.AnthropicV2:
		entry.Efforts = events.Efforts()
	case !known:
		entry.Efforts = []events.Effort{events.EffortLow, events.EffortMedium, events.EffortHigh}
	case entry.Thinking == catalog.Budgeted && c.version == render.OpenRouterV1: // it works out the budget
		entry.Efforts = events.Efforts()
	}
	if c.version == render.OpenRouterV1 {
		entry.Efforts = slices.DeleteFunc(slices.Clone(entry.Efforts), func(e events.Effort) bool { return e == events.EffortMax })
	}
	r.Effort = nearest(effort, entry.Efforts)
	r.Visible = entry.Thinking == catalog.Adaptive && !c.isChat()
	// At least half of the reply is left for the answer.
	if budget := min(budgets[effort], maxTokens/2); entry.Thinking == catalog.Budgeted && c.version == render.AnthropicV2 && budget >= minBudget {
		r.Budget = budget
	}
	return r
}

// nearest returns the lowest of the levels that is at least the wanted one, or else the highest.
func nearest(wanted events.Effort, levels []events.Effort) events.Effort {
	if wanted == "" || len(levels) == 0 {
		return ""
	}
	all := events.Efforts()
	for _, level := range all[max(slices.Index(all, wanted), 0):] {
		if slices.Contains(levels, level) {
			return level
		}
	}
	return levels[len(levels)-1]
}
