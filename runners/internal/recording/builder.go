package recording

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

const noPrompt events.Text = "[The recording has no prompt.]"

const unknownTool = "unknown_tool"

var errNoReply = errors.New("the file has no model reply; give a recording in which the model answered at least once")

// builder collects what a reader finds, in the file's order, and makes a
// [Recording] of it. Its zero value is ready for use.
type builder struct {
	format Format
	model  string
	// task stands in for the prompt if no user message precedes the first reply.
	task    events.Text
	repairs repairs
	// at is the place being read, and err the first text that was too large.
	at  location
	err error

	systems []string
	tools   []events.ToolSpec
	drafts  []*draft
	// pending is what has come since the last reply began.
	pending []*incomingMessage
}

// draft is a turn whose calls are not yet paired with results.
type draft struct {
	before []*incomingMessage
	// key names the reply in formats that write it in several pieces.
	key    string
	blocks events.Blocks
	usage  events.Usage
	// stop is set if the file says that the reply is not whole.
	stop events.Stop
	// restored has the model's own ids, by block, where the file pairs by others.
	restored map[int]string
}

// incomingMessage is a user message or a result.
type incomingMessage struct {
	text events.Text
	at   location
	// outcome is empty for a user message.
	outcome events.Outcome
	callID  string
	paired  bool
}

func (a *incomingMessage) isInput() bool { return a.outcome == "" }

func isBlank(text events.Text) bool { return strings.TrimSpace(string(text)) == "" }

func (b *builder) checkSize(what string, size int) {
	if size > events.MaxTextSize && b.err == nil {
		b.err = fmt.Errorf("%s: %s has %d bytes, over the limit of %d MiB; shorten it", b.at, what, size, events.MaxTextSize>>20)
	}
}

func (b *builder) nameModel(name stringOrJSON) { b.model = cmp.Or(b.model, string(name)) }

// system adds to the system prompt. After the first reply that would change
// what earlier turns were told, so the text becomes a user message.
func (b *builder) system(text events.Text) {
	if len(b.drafts) > 0 {
		b.otherRole(text)
	} else if !isBlank(text) {
		b.systems = append(b.systems, string(text))
	}
}

// otherRole adds a message from a role that a [Recording] does not have.
func (b *builder) otherRole(text events.Text) {
	if !isBlank(text) {
		b.repairs[otherRole]++
		b.input(text)
	}
}

func (b *builder) input(text events.Text) {
	b.checkSize("a user message", len(text))
	if !isBlank(text) {
		b.pending = append(b.pending, &incomingMessage{text: text, at: b.at})
	}
}

// result adds a call's result. With no id, it answers the first open call of the turn.
func (b *builder) result(callID stringOrJSON, output events.Text, outcome events.Outcome) {
	b.checkSize("a tool result", len(output))
	b.pending = append(b.pending, &incomingMessage{text: output, at: b.at, outcome: outcome, callID: string(callID)})
}

// reply starts a turn. It must precede say, think, call and count.
func (b *builder) reply() {
	b.drafts = append(b.drafts, &draft{before: b.pending})
	b.pending = nil
}

// replyPiece goes on with the current reply if key names it, and otherwise
// starts a turn. Results may lie between the pieces of a reply, because agents
// run each call as soon as it has streamed.
func (b *builder) replyPiece(key string) {
	if key != "" && len(b.drafts) > 0 && b.current().key == key && !slices.ContainsFunc(b.pending, (*incomingMessage).isInput) {
		return
	}
	b.reply()
	b.current().key = key
}

func (b *builder) current() *draft { return b.drafts[len(b.drafts)-1] }

func (b *builder) say(text events.Text)   { b.words(events.BlockText, text) }
func (b *builder) think(text events.Text) { b.words(events.BlockThinking, text) }

func (b *builder) words(kind events.BlockKind, text events.Text) {
	b.checkSize("a reply", len(text))
	if text != "" {
		b.current().blocks = append(b.current().blocks, events.Block{Kind: kind, Text: text})
	}
}

func (b *builder) call(id, tool, arguments stringOrJSON) {
	b.checkSize("a call", len(arguments))
	if tool == "" {
		b.repairs[namelessCall]++
		tool = unknownTool
	}
	b.current().blocks = append(b.current().blocks,
		events.Block{Kind: events.BlockCall, ID: string(id), Tool: string(tool), Arguments: events.JSON(arguments)})
}

// restoreID gives the latest call another id once it has been paired.
func (b *builder) restoreID(id string) {
	d := b.current()
	if d.restored == nil {
		d.restored = map[int]string{}
	}
	d.restored[len(d.blocks)-1] = id
}

// count sets the reply's usage. Each piece of a reply repeats the count so far,
// so the largest is the whole.
func (b *builder) count(u events.Usage) {
	if d := b.current(); !u.IsZero() && u.OutputTokens >= d.usage.OutputTokens {
		d.usage = u
	}
}

func (b *builder) finish() (*Recording, error) {
	results := b.pair()
	rec := &Recording{Format: b.format, Model: b.model, System: events.Text(strings.Join(b.systems, "\n\n"))}
	var waiting []*incomingMessage
	for i, d := range b.drafts {
		waiting = append(waiting, d.before...)
		if len(d.blocks) == 0 {
			b.repairs[emptyReply]++
			continue
		}
		for block, id := range d.restored {
			d.blocks[block].ID = id
		}
		turn := Turn{Results: results[i]}
		if len(rec.Turns) == 0 && !slices.ContainsFunc(waiting, (*incomingMessage).isInput) {
			turn.Inputs = []events.Text{b.standInPrompt()}
		}
		turn.Inputs = append(turn.Inputs, b.inputs(waiting)...)
		turn.Reply.Blocks, turn.Reply.Usage, turn.Reply.Stop = d.blocks, d.usage, d.stop
		rec.Turns = append(rec.Turns, turn)
		waiting = nil
	}
	rec.Trailing = b.inputs(append(waiting, b.pending...))
	b.at = location{unit: "before the first reply"}
	b.checkSize("the system prompt", len(rec.System))
	if b.err != nil {
		return nil, b.err
	}
	if len(rec.Turns) == 0 {
		return nil, errNoReply
	}
	rec.Tools = toolsOf(b.tools, rec.Turns)
	rec.Patches = b.repairs.patches()
	return rec, nil
}

func (b *builder) standInPrompt() events.Text {
	if isBlank(b.task) {
		b.repairs[missingPrompt]++
		return noPrompt
	}
	b.repairs[promptFromMetadata]++
	return b.task
}

// strayLabel keeps a model from taking a tool's output for the user's own words.
const strayLabel events.Text = "[A tool result that has no call in the recording:]\n"

// inputs returns the user messages and the results that no call took.
func (b *builder) inputs(arrivals []*incomingMessage) []events.Text {
	var texts []events.Text
	for _, a := range arrivals {
		switch {
		case a.isInput():
			texts = append(texts, a.text)
		case !a.paired:
			b.repairs[missingCall]++
			b.at = a.at
			b.checkSize("a tool result with its label", len(strayLabel)+len(a.text))
			texts = append(texts, strayLabel+a.text)
		}
	}
	return texts
}
