package recording

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// sweMessage is an entry of a SWE-agent history, which is what the model saw.
type sweMessage struct {
	chatMessage
	Action      stringOrJSON   `json:"action"`
	ToolCallIDs []stringOrJSON `json:"tool_call_ids"`
	IsDemo      bool           `json:"is_demo"`
}

// sweStep is an entry of the trajectory, which retells the history without the prompts.
type sweStep struct {
	Response    stringOrJSON `json:"response"`
	Thought     stringOrJSON `json:"thought"`
	Action      stringOrJSON `json:"action"`
	Observation content      `json:"observation"`
}

type sweConfig struct {
	Agent struct {
		Model struct {
			Name stringOrJSON `json:"name"`
		} `json:"model"`
	} `json:"agent"`
}

// sweReader follows the last reply until something answers it.
type sweReader struct {
	*builder
	// action is the unanswered action, if any, and callID its call.
	action, callID stringOrJSON
	// inText says that the action was plain text, so its result is a user message.
	inText bool
}

func readSWEAgent(b *builder, v value) error {
	file, err := decode[struct {
		History    []json.RawMessage `json:"history"`
		Trajectory []json.RawMessage `json:"trajectory"`
		// Config is an object in some versions, and a string of JSON in others.
		Config stringOrJSON `json:"replay_config"`
	}](v)
	if err != nil {
		return err
	}
	steps := numbered("trajectory item", file.Trajectory)
	// Other agents put their own messages or events under the same key.
	if len(file.History) == 0 && len(steps) > 0 && !outlineOf(steps[0]).hasString("response") {
		return readList(b, steps)
	}
	b.format = FormatSWEAgent
	b.nameModel(optional[sweConfig](json.RawMessage(file.Config)).Agent.Model.Name)
	r := &sweReader{builder: b}
	if len(file.History) == 0 {
		return each(b, steps, r.readStep)
	}
	if err := each(b, numbered("history item", file.History), r.readMessage); err != nil {
		return err
	}
	// The history ends before the result of the last action, which the model never saw.
	return each(b, steps[max(0, len(steps)-1):], func(last sweStep) {
		if r.action != "" && r.action == trimmed(last.Action) && last.Observation != nil {
			b.repairs[resultFromSteps]++
			r.answer(last.Observation)
		}
	})
}

func trimmed(v stringOrJSON) stringOrJSON { return stringOrJSON(strings.TrimSpace(string(v))) }

func (r *sweReader) readMessage(m sweMessage) {
	switch role := m.role(); {
	case m.IsDemo && role != "system":
		r.readDemonstration(m)
	case role == "assistant":
		m.read(r.builder)
		r.action, r.inText = trimmed(m.Action), false
		if len(m.ToolCalls) > 0 {
			r.callID = m.ToolCalls[0].ID
		} else {
			r.callAction(m.Action)
		}
	case role == "user" && r.inText:
		r.answer(m.Content)
	default:
		if len(m.ToolCallIDs) > 0 {
			m.ToolCallID = m.ToolCallIDs[0]
		}
		if role == "tool" {
			r.action, r.inText = "", false
		}
		m.read(r.builder)
	}
}

// readDemonstration keeps an example run as part of the prompt: it is not this model's work.
func (r *sweReader) readDemonstration(m sweMessage) {
	text := m.Content.text(r.builder)
	if m.role() != "user" {
		r.repairs[demonstration]++
	}
	if len(m.ToolCalls) > 0 {
		text += "\n" + events.Text(m.Action)
	}
	r.input(text)
}

func (r *sweReader) readStep(s sweStep) {
	r.reply()
	r.say(events.Text(cmp.Or(s.Response, s.Thought)))
	r.callAction(s.Action)
	switch {
	case !r.inText:
		r.input(s.Observation.text(r.builder))
	case s.Observation != nil:
		r.answer(s.Observation)
	}
}

// callAction turns a plain-text action, which SWE-agent gives to its shell, into a call.
func (r *sweReader) callAction(action stringOrJSON) {
	r.inText = trimmed(action) != ""
	if r.inText {
		r.repairs[textAction]++
		r.callID = stringOrJSON(fmt.Sprintf("action_%d", len(r.drafts)))
		r.call(r.callID, "bash", oneArgument("command", action))
	}
}

func (r *sweReader) answer(output content) {
	r.result(r.callID, output.text(r.builder), events.OutcomeOK)
	r.action, r.inText = "", false
}
