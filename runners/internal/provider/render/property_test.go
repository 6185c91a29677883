package render

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/model"
)

var (
	anyText = rapid.Custom(func(t *rapid.T) events.Text {
		return events.Text(rapid.OneOf(
			rapid.SampledFrom([]string{"", " \n", "\xff", "hi"}), rapid.String(),
			rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
		).Draw(t, "text"))
	})
	anyID = rapid.SampledFrom([]string{"", "a", "b", "call00001", "call00002", "functions.x:0", "\xff", "\xfe", strings.Repeat("i", 70)})
	// anyJSON is often valid, and otherwise nearly so.
	anyJSON = rapid.Custom(func(t *rapid.T) events.JSON {
		const valid = ` {"a":[-0.5e+10,true,false,null,{}],"b\n":"\u00e9\ud83e\uddf5\\","c":[ ]} `
		at := rapid.IntRange(0, len(valid)).Draw(t, "at")
		end := min(len(valid), at+rapid.IntRange(0, 3).Draw(t, "drop"))
		insert := rapid.SampledFrom([]string{"", " ", ",", "0", ".", "e", `"`, `\`, "\n", "\xff", "}", "]", `\ud83e`}).Draw(t, "insert")
		return events.JSON(valid[:at] + insert + valid[end:])
	})
	anyBlock = rapid.Custom(func(t *rapid.T) events.Block {
		switch rapid.IntRange(0, 2).Draw(t, "kind") {
		case 0:
			return say(anyText.Draw(t, "text"))
		case 1:
			return think(anyText.Draw(t, "text"), rapid.OneOf(rapid.Just[events.JSON](sealed), anyJSON).Draw(t, "opaque"))
		}
		return call(anyID.Draw(t, "id"), string(anyText.Draw(t, "tool")), anyJSON.Draw(t, "arguments"))
	})
)

// anyTurn is a reply and what follows it up to the next request.
func anyTurn(t *rapid.T) []projections.Message {
	m := reply(rapid.SampledFrom([]events.ModelRef{self, "other/m"}).Draw(t, "model"), rapid.SliceOfN(anyBlock, 0, 4).Draw(t, "blocks")...)
	turn := []projections.Message{m}
	for _, c := range m.Blocks.Calls() {
		turn = append(turn, output(c.ID, events.OutcomeError, anyText.Draw(t, "output")))
	}
	for _, prompt := range rapid.SliceOfN(anyText, 0, 2).Draw(t, "prompts") {
		turn = append(turn, user(prompt))
	}
	return turn
}

func TestEveryRequestIsValidAndAPrefixOfTheNext(t *testing.T) {
	for _, version := range wireVersions {
		t.Run(string(version), rapid.MakeCheck(func(t *rapid.T) {
			req := model.Request{Model: self, System: anyText.Draw(t, "system"), Tools: []events.ToolSpec{{Name: "x", Schema: anyJSON.Draw(t, "schema")}}}
			var before string
			for range 4 {
				req.Messages = append(req.Messages, anyTurn(t)...)
				body := mustRender(t, version, req)
				checkRules(t, version, body)
				now := strings.ReplaceAll(string(body), breakpoint, "")
				if !strings.HasPrefix(now, before) {
					t.Fatalf("%s\ndoes not start with\n%s", now, before)
				}
				before = now[:strings.LastIndex(now, "]")]
			}
		}))
	}
}

// node is a message, a block or an item, of any of the formats.
type node struct {
	Role, Type, ID, Name, Text, Arguments, Output string

	CallID     string `json:"call_id"`
	ToolUseID  string `json:"tool_use_id"`
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []node `json:"tool_calls"`
	Function   *node
	Input      json.RawMessage
	Content    json.RawMessage
}

var word = regexp.MustCompile(`^[\w-]{1,64}$`)

// checkRules applies the rules by which providers refuse a conversation.
func checkRules(t *rapid.T, version events.Renderer, body []byte) {
	var doc struct{ Messages, Input []node }
	if err := json.Unmarshal(body, &doc); err != nil || !utf8.Valid(body) {
		t.Fatalf("not JSON in UTF-8 (%v): %q", err, body)
	}
	require := func(ok bool, rule string) {
		if !ok {
			t.Fatalf("%s: %s", rule, body)
		}
	}
	var used, open []string
	called := func(id, name, arguments string) {
		var members map[string]json.RawMessage
		require(json.Unmarshal([]byte(arguments), &members) == nil && members != nil, "arguments are an object")
		require(word.MatchString(name), "names are words")
		require(word.MatchString(id) || slices.Contains([]events.Renderer{CompatibleV1, CompatibleV2, DeepSeekV1, OpenRouterV1}, version) && id != "", "ids are words")
		require(!slices.Contains(used, id), "ids are unique")
		used, open = append(used, id), append(open, id)
	}
	answered := func(id string) {
		require(len(open) > 0 && open[0] == id, "a result has its call")
		open = open[1:]
	}
	nodes := slices.Concat(doc.Messages, doc.Input)
	require(nodes[len(nodes)-1].Role != "assistant", "the user's side is last")
	for i, n := range nodes {
		switch {
		case version == AnthropicV1 || version == AnthropicV2:
			var blocks []node
			require(json.Unmarshal(n.Content, &blocks) == nil && len(blocks) > 0, "a message has blocks")
			require(n.Role == []string{"user", "assistant"}[i%2], "roles alternate")
			require(blocks[len(blocks)-1].Type != "thinking", "thinking is not last")
			for _, b := range blocks {
				switch b.Type {
				case "tool_use":
					called(b.ID, b.Name, string(b.Input))
				case "tool_result":
					require(string(b.Content) != `""`, "an error has content")
					answered(b.ToolUseID)
				case "text":
					require(strings.TrimSpace(b.Text) != "", "text is not blank")
					require(n.Role == "assistant" || len(open) == 0, "results come first")
				}
			}
		case n.Type == "function_call":
			called(n.CallID, n.Name, n.Arguments)
		case n.Type == "function_call_output", n.Role == "tool":
			answered(n.CallID + n.ToolCallID)
		case n.Type == "reasoning":
			require(nodes[i+1].Role != "user" && nodes[i+1].Type != "function_call_output", "reasoning leads to something")
		default:
			require(string(n.Content) != `""` || n.ToolCalls != nil, "a message is not empty")
			require(n.Role == "assistant" || len(open) == 0, "results come first")
			for _, c := range n.ToolCalls {
				called(c.ID, c.Function.Name, c.Function.Arguments)
			}
		}
	}
	require(len(open) == 0, "a call has its result")
}

func TestScannerAgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, doc := range rapid.SliceOfN(anyJSON, 30, 30).Draw(t, "documents") {
			var members map[string]json.RawMessage
			if want := json.Unmarshal([]byte(doc), &members) == nil; eachMember(doc, nil) != want {
				t.Fatalf("%q: want %t", doc, want)
			}
		}
	})
}

func TestScannerBoundsDepth(t *testing.T) {
	for depth, want := range map[int]bool{maxDepth: true, maxDepth + 1: false} {
		doc := `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
		if eachMember(events.JSON(doc), nil) != want {
			t.Errorf("depth %d: want %t", depth, want)
		}
	}
}

func TestTextSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := anyText.Draw(t, "text")
		var got string
		if err := json.Unmarshal(newWriter(0).text(text).buf, &got); err != nil || got != string([]rune(text)) {
			t.Fatalf("got %q and error %v", got, err)
		}
	})
}
