package render

import (
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/model"
)

// These stand in where a transcript has nothing and a provider needs something.
const (
	noPrompt events.Text = "Continue."
	noText   events.Text = "(empty message)"
	noReply  events.Text = "(no reply)"
	noOutput events.Text = "(no output)"
	noResult events.Text = "(no result was recorded)"
)

// turn is a reply and all that answers it, in the shape that every provider
// accepts. The first turn has no reply. Any other reply ends in text or a call.
// Each call has one result, each turn has a result or a prompt, and no text is
// blank. So a conversation starts and ends on the user's side.
type turn struct {
	reply []block
	// verbatim is set if the reply has just the blocks that the model gave.
	verbatim bool
	results  []result
	prompts  []prompt
}

type prompt struct {
	text  events.Text
	parts events.Parts
}

// block is an [events.Block] with an id, a name and arguments that can be sent.
type block struct {
	kind      events.BlockKind
	text      events.Text
	id, tool  string
	arguments events.JSON
	opaque    opaque
}

type result struct {
	// id is the one that is sent, and logged the one in the transcript.
	id, logged string
	output     events.Text
	parts      events.Parts
	failed     bool
	answered   bool
}

func turnsOf(req model.Request, accepts idRule) []turn {
	ids := callIDs{accepts: accepts, used: make(map[string]bool, len(req.Messages)/2)}
	turns := make([]turn, 1, 1+len(req.Messages)/2)
	for i := range req.Messages {
		m := &req.Messages[i]
		last := &turns[len(turns)-1]
		switch m.Role {
		case projections.RoleAssistant:
			// One provider name can front many vendors, which refuse each
			// other's signatures. Only the same model is sure to accept them.
			turns = append(turns, newTurn(blocksOf(m, req.PrefixAt), m.Model == req.Model, &ids))
		case projections.RoleTool:
			last.answer(m)
		default:
			last.prompts = append(last.prompts, prompt{orElse(m.Content, noText), m.Parts})
		}
	}
	for i := range turns {
		if t := &turns[i]; len(t.results)+len(t.prompts) == 0 {
			t.prompts = []prompt{{text: noPrompt}}
		}
	}
	return turns
}

// blocksOf returns a reply as the requests of a prefix have it. From before the prefix it has
// nothing that is signed or encrypted. Within the prefix its calls are as the model made them.
func blocksOf(m *projections.Message, prefixAt uint64) events.Blocks {
	older := m.Seq < prefixAt
	relayed := func(b events.Block) bool { return b.Relayed != "" }
	if prefixAt == 0 || !older && !slices.ContainsFunc(m.Blocks, relayed) {
		return m.Blocks
	}
	blocks := make(events.Blocks, 0, len(m.Blocks))
	for _, b := range m.Blocks {
		if older {
			b.Opaque = unbound(b.Opaque)
		} else if relayed(b) {
			b.Tool, b.Arguments = events.RelayTool, b.Relayed
		}
		if b.Kind != events.BlockThinking || b.Opaque != "" || !older {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

func newTurn(blocks events.Blocks, own bool, ids *callIDs) turn {
	t := turn{reply: make([]block, 0, len(blocks))}
	said := 0 // the length of the reply up to its last text or call
	for _, b := range blocks {
		out := block{kind: b.Kind, text: b.Text}
		if own {
			out.opaque = readOpaque(b.Opaque)
		}
		switch {
		case b.Kind == events.BlockThinking && own:
			t.reply = append(t.reply, out)
			continue
		case b.Kind == events.BlockText && !blank(b.Text):
		case b.Kind == events.BlockCall:
			out.id, out.tool, out.arguments = ids.assign(b.ID, own), ToolName(b.Tool), b.Arguments
			if !eachMember(b.Arguments, nil) {
				out.arguments = "{}"
			}
			t.results = append(t.results, result{id: out.id, logged: b.ID, output: noResult, failed: true})
		default:
			continue
		}
		t.reply = append(t.reply, out)
		said = len(t.reply)
	}
	// Providers refuse a reply that is empty or ends in thinking.
	if said == 0 {
		t.reply = append(t.reply, block{kind: events.BlockText, text: noReply})
		return t
	}
	t.reply, t.verbatim = t.reply[:said], said == len(blocks)
	return t
}

// answer pairs a result with its call. One that has no call, as in some
// recordings, is kept as the user's words.
func (t *turn) answer(m *projections.Message) {
	output := orElse(m.Content, noOutput)
	i := slices.IndexFunc(t.results, func(r result) bool { return !r.answered && r.logged == m.CallID })
	if i < 0 {
		t.prompts = append(t.prompts, prompt{output, m.Parts})
		return
	}
	r := &t.results[i]
	r.output, r.failed, r.answered = output, m.Outcome != events.OutcomeOK, true
	r.parts = m.Parts
	if r.failed && len(r.parts) > 0 { // Anthropic takes only text in a result that is an error
		t.prompts = append(t.prompts, partsOfCall(*r))
		r.parts = nil
	}
}

// systemOf returns the system segments that say something, in order.
func systemOf(req model.Request) []events.Text {
	return slices.DeleteFunc([]events.Text{req.System, req.Dynamic, req.Memory}, blank)
}

// whitespace is all that any common language trims from a string.
const whitespace = " \t\n\v\f\r\x1c\x1d\x1e\x1f\u0085\u00a0\u1680" +
	"\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"

func blank(t events.Text) bool { return strings.TrimLeft(string(t), whitespace) == "" }

func orElse(t, standIn events.Text) events.Text {
	if blank(t) {
		return standIn
	}
	return t
}
