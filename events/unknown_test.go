package events

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"
)

func TestNewerDataIsKept(t *testing.T) {
	blob := []byte("from a blob")
	blobs := shelf{Sum(blob): blob}
	const common = `"namespace":"ns","session":"s","seq":1,"time":"1970-01-01T00:00:00Z","actor":"runner:r",`
	for name, test := range map[string]struct {
		commit, event object
		payload       Payload
		json          string
		refused       bool
	}{
		"field": {
			event:   rawEvent(TypeUserMessage, object{"text": "hi", "image": reference(Sum(blob)), "raw": []byte{1, 2}}),
			payload: UserMessage{Text: "hi"},
			json:    `"type":"message.user","data":{"text":"hi","image":"from a blob","raw":"AQI="}`,
		},
		"nested fields": {
			event: rawEvent(TypeAssistantMessage, object{
				"blocks": []object{{"kind": "call", "arguments": `{"a":1}`, "cites": []any{1, nil, object{"b": 1.5}}}},
				"stop":   "end", "usage": object{"input_tokens": 1, "audio_tokens": 7},
			}),
			payload: AssistantMessage{Blocks: Blocks{{Kind: BlockCall, Arguments: `{"a":1}`}}, Stop: StopEnd, Usage: Usage{InputTokens: 1}},
			json: `"type":"message.assistant","data":{"blocks":[{"kind":"call","arguments":{"a":1},"cites":[1,null,{"b":1.5}]}],
				"stop":"end","usage":{"input_tokens":1,"output_tokens":0,"audio_tokens":7}}`,
		},
		"field beside the data": {
			event:   with(rawEvent(TypeSessionResumed, object{}), object{"span": "abc", "seq": 99}),
			payload: SessionResumed{},
			json:    `"type":"session.resumed","span":"abc","data":{}`,
		},
		"field of the commit": {
			commit: object{"seal": object{"at": 3}}, event: rawEvent(TypeSessionResumed, object{}),
			payload: SessionResumed{},
			json:    `"type":"session.resumed","data":{}`,
		},
		"type": {
			event:   rawEvent("timer.set", object{"at": 5, "note": reference(Sum(blob)), "on": []bool{true}}),
			payload: Unknown{Name: "timer.set"}, refused: true,
			json: `"type":"timer.set","data":{"at":5,"note":"from a blob","on":[true]}`,
		},
		"format": {
			commit: object{"v": Format + 1}, event: rawEvent(TypeUserMessage, object{"text": "hi"}),
			payload: UserMessage{Text: "hi"}, refused: true,
			json: `"type":"message.user","data":{"text":"hi"}`,
		},
		"format with a changed field": {
			commit: object{"v": Format + 1}, event: rawEvent(TypeUserMessage, object{"text": []string{"hi"}}),
			payload: Unknown{Name: TypeUserMessage}, refused: true,
			json: `"type":"message.user","data":{"text":["hi"]}`,
		},
		"kind": {
			event:   rawEvent(TypeSessionStarted, object{"kind": "orchestra"}),
			payload: SessionStarted{Kind: "orchestra"}, refused: true,
			json: `"type":"session.started","data":{"kind":"orchestra","root":"","pool":"","settings":{}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, err := decode(pack(t, rawCommit(test.commit, test.event)), blobs)
			if err != nil {
				t.Fatal(err)
			}
			if got := c.Events[0].Data; !reflect.DeepEqual(got, test.payload) {
				t.Errorf("data is %#v", got)
			}
			if err := c.Understood(); errors.Is(err, ErrNewerFormat) != test.refused {
				t.Errorf("Understood gave %v", err)
			}
			var got, want object
			line, err := json.Marshal(c.Events[0])
			if err = errors.Join(err, json.Unmarshal(line, &got), json.Unmarshal([]byte("{"+common+test.json+"}"), &want)); err != nil {
				t.Fatal(err)
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("JSON is %s\nwant %s", line, test.json)
			}
		})
	}
}

func TestNewerCommands(t *testing.T) {
	if cmd, err := DecodeCommand(pack(t, rawCommand(object{"priority": []int{1}})), nil); err != nil || cmd.Text != "hello" {
		t.Errorf("an unknown field gave %v, %v", cmd, err)
	}
	for _, change := range []object{{"v": CommandFormat + 1}, {"v": CommandFormat + 1, "verb": object{"name": "teleport"}}} {
		if _, err := DecodeCommand(pack(t, rawCommand(change)), nil); !errors.Is(err, ErrNewerFormat) {
			t.Errorf("%v gave %v", change, err)
		}
	}
	// These are mistakes. Left for a newer runner, they would hold up the session's commands for ever.
	for _, change := range []object{{"v": 0}, {"verb": "teleport"}, {"verb": ""}} {
		if _, err := DecodeCommand(pack(t, rawCommand(change)), nil); !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrCorrupt) {
			t.Errorf("%v gave %v", change, err)
		}
	}
}
