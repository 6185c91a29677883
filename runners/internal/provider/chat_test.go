package provider_test

import (
	"net/http"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

const (
	finish = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	done   = "[DONE]"
)

func delta(members string) string { return `{"choices":[{"delta":{` + members + `}}]}` }

func TestChatCallsFromPieces(t *testing.T) {
	two := events.Blocks{call("a", "x", `{"n":1}`), call("b", "x", `{"n":2}`)}
	for name, tc := range map[string]struct {
		pieces []string
		want   events.Blocks
	}{
		"no id, then empty strings": {[]string{
			`"index":0,"function":{"name":"x","arguments":"{\"n\""}`,
			`"index":0,"id":"","function":{"name":"","arguments":":1}"}`,
		}, events.Blocks{call("", "x", `{"n":1}`)}},
		"empty strings overwrite nothing": {[]string{
			`"index":0,"id":"a","function":{"name":"x"}`,
			`"index":0,"id":"","function":{"name":"","arguments":"{\"n\":1}"}`,
		}, two[:1]},
		"no index": {[]string{
			`"id":"a","function":{"name":"x","arguments":"{\"n\":1}"}`,
			`"id":"b","function":{"name":"x","arguments":"{\"n\""}`,
			`"function":{"arguments":":2}"}`,
		}, two},
		"index always 0": {[]string{
			`"index":0,"id":"a","function":{"name":"x","arguments":"{\"n\":1}"}`,
			`"index":0,"id":"b","function":{"name":"x"}`,
			`"index":0,"function":{"arguments":"{\"n\":2}"}`,
		}, two},
		"interleaved": {[]string{
			`"index":1,"id":"a","function":{"name":"x","arguments":"{\"n\""}`,
			`"index":2,"id":"b","function":{"name":"x","arguments":"{\"n\""}`,
			`"index":1,"function":{"arguments":":1}"}`,
			`"id":"b","function":{"arguments":":2}"}`,
		}, two},
		"neither id nor index": {[]string{
			`"function":{"name":"x","arguments":"{}"}`,
			`"function":{"name":"x","arguments":"{}"}`,
			`"function":{"name":"y"}`,
		}, events.Blocks{call("", "x", "{}"), call("", "x", "{}"), call("", "y", "")}},
		"name on every piece": {[]string{
			`"index":0,"id":"a","function":{"name":"x","arguments":"{\"n\":"}`,
			`"index":0,"function":{"name":"x","arguments":"1}"}`,
			`"index":0,"function":{"name":"x","arguments":""}`,
		}, two[:1]},
		"new id on every piece": {[]string{
			`"index":0,"id":"a","function":{"name":"x","arguments":"{\"n\":"}`,
			`"index":0,"id":"z","function":{"arguments":"1}"}`,
		}, two[:1]},
		"all the arguments so far in each piece": {[]string{
			`"index":0,"id":"a","function":{"name":"x","arguments":"{"}`,
			`"index":0,"function":{"arguments":"{\"n\""}`,
			`"index":0,"function":{"arguments":"{\"n\":1}"}`,
		}, two[:1]},
		"the pieces, and then the whole": {[]string{
			`"index":0,"id":"a","function":{"name":"x","arguments":"{\"n\""}`,
			`"index":0,"function":{"arguments":":1}"}`,
			`"index":0,"function":{"arguments":"{\"n\":1}"}`,
		}, two[:1]},
		"the whole call twice": {[]string{
			`"index":0,"id":"a","function":{"name":"x","arguments":"{\"n\":1}"}`,
			`"index":0,"function":{"name":"x","arguments":"{\"n\":1}"}`,
		}, two[:1]},
		"nested objects that start alike": {[]string{
			`"index":0,"id":"a","function":{"name":"x","arguments":"{\"n\":"}`,
			`"index":0,"function":{"arguments":"{\"n\":1}}"}`,
		}, events.Blocks{call("a", "x", `{"n":{"n":1}}`)}},
		"arguments as an object": {[]string{`"id":"a","function":{"name":"x","arguments":{"n":1}}`}, two[:1]},
	} {
		t.Run(name, func(t *testing.T) {
			var body string
			for _, piece := range tc.pieces {
				body += stream(delta(`"tool_calls":[{` + piece + `}]`))
			}
			got, err := chatAPI.answer(t, body+stream(finish, done))
			wantReply(t, got, err, ended(events.Usage{}, tc.want...))
		})
	}
}

func TestChatUsageAndEndings(t *testing.T) {
	hi := delta(`"content":"hi"`)
	plain := ended(events.Usage{}, text("hi"))
	for name, tc := range map[string]struct {
		body string
		want model.Reply
	}{
		"usage after the finish": {stream(hi, finish, `{"usage":{"prompt_tokens":5,"completion_tokens":2}}`, done), ended(tokens(5, 2), text("hi"))},
		"usage on every chunk": {stream(
			`{"choices":[{"delta":{"content":"h"}}],"usage":{"prompt_tokens":5,"completion_tokens":1}}`,
			`{"choices":[{"delta":{"content":"i"}}],"usage":{"prompt_tokens":5,"completion_tokens":2}}`,
			finish, done), ended(tokens(5, 2), text("hi"))},
		"usage never": {stream(hi, finish, done), plain},
		"reasoning only in the total": {
			stream(hi, finish, `{"usage":{"prompt_tokens":5,"completion_tokens":2,"total_tokens":17,"prompt_cache_hit_tokens":4}}`, done),
			ended(events.Usage{InputTokens: 5, OutputTokens: 12, CacheReadTokens: 4}, text("hi")),
		},
		"no end marker":     {stream(hi, finish), plain},
		"no finish reason":  {stream(hi, done), plain},
		"empty reasoning":   {stream(delta(`"content":"hi","reasoning_content":""`), finish, done), plain},
		"message repeated":  {stream(hi, `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}`, done), plain},
		"content as a list": {stream(delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}]`), hi, finish, done), ended(events.Usage{}, thinking("hm", ""), text("hi"))},
		"unknown reason":    {stream(hi, `{"choices":[{"finish_reason":"tired"}]}`, done), model.Reply{Blocks: plain.Blocks, Stop: events.StopUnknown, StopDetail: "tired"}},
		"refusal":           {stream(delta(`"refusal":"no"`), finish, done), model.Reply{Blocks: events.Blocks{text("no")}, Stop: events.StopRefusal}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := chatAPI.answer(t, tc.body)
			wantReply(t, got, err, tc.want)
		})
	}
	for name, tc := range map[string]struct {
		body string
		code events.Code
	}{
		"marker alone":             {stream(done), events.CodeBrokenStream},
		"marker after half a call": {stream(delta(`"tool_calls":[{"id":"a","function":{"name":"x","arguments":"{"}}]`), done), events.CodeBrokenStream},
		"finish reason error":      {stream(hi, `{"choices":[{"finish_reason":"error"}]}`, done), events.CodeUnavailable},
		"error in the choice":      {stream(hi, `{"choices":[{"error":{"code":429,"message":"Wait"}}]}`, done), events.CodeRateLimit},
		"error as an object":       {stream(hi, `{"object":"error","message":"Died","code":500}`, done), events.CodeUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := chatAPI.answer(t, tc.body)
			wantFailure(t, got, err, tc.code, true)
		})
	}
}

func TestChatReasoningGoesBack(t *testing.T) {
	const aCall = `"tool_calls":[{"id":"a","function":{"name":"x","arguments":"{}"}}]`
	for name, tc := range map[string]struct {
		deltas []string
		want   string
	}{
		"reasoning_content":  {[]string{`"reasoning_content":" a<"`, `"reasoning_content":"b \n"`, aCall}, `"content":"","reasoning_content":" a<b \n","tool_calls"`},
		"empty beside calls": {[]string{`"reasoning_content":""`, aCall}, `"content":"","reasoning_content":"","tool_calls"`},
		"reasoning":          {[]string{`"reasoning":"hm"`, aCall}, `"content":"","reasoning":"hm","tool_calls"`},
		"reasoning_details": {[]string{
			`"reasoning":"a","reasoning_details":[{"type":"reasoning.text","text":"a","signature":null,"index":0}]`,
			`"reasoning":"\"b","reasoning_details":[{"type":"reasoning.text","text":"\"b","index":0}]`,
			`"reasoning_details":[{"type":"reasoning.text","signature":"S","index":0}]`,
			`"reasoning":"c","reasoning_details":[{"type":"reasoning.text","text":"c","signature":"T","index":0}]`,
			`"reasoning_details":[{"type":"reasoning.encrypted","data":"D","index":0},{"type":"reasoning.encrypted","data":"E","novel":1}]`,
			aCall,
		}, `"content":"","reasoning_details":[{"index":0,"signature":"S","text":"a\"b","type":"reasoning.text"},` +
			`{"index":0,"signature":"T","text":"c","type":"reasoning.text"},` +
			`{"data":"D","index":0,"type":"reasoning.encrypted"},{"data":"E","novel":1,"type":"reasoning.encrypted"}],"tool_calls"`},
		"extra_content on a call": {
			[]string{`"tool_calls":[{"id":"a","function":{"name":"x","arguments":"{}"},"extra_content":{"google":{"thought_signature":"S"}}}]`},
			`"arguments":"{}"},"extra_content":{"google":{"thought_signature":"S"}}}`,
		},
		"extra_content on text": {
			[]string{`"content":"hi"`, `"extra_content":{"google":{"thought_signature":"S"}}`},
			`"content":"hi","extra_content":{"google":{"thought_signature":"S"}}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var body string
			for _, members := range tc.deltas {
				body += stream(delta(members))
			}
			m := chatAPI.serve(t, respond(http.StatusOK, body+stream(finish, done)))
			reply, err := ask(t, m)
			if err != nil {
				t.Fatal(err)
			}
			wantInOrder(t, after(t, m, "openai/m", "openai/m", reply), tc.want)
		})
	}
}
