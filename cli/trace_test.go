package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

// receiver is an OTLP endpoint.
type receiver struct {
	mu    sync.Mutex
	spans []*otlp.Span
}

func (m *machine) receiveSpans() *receiver {
	r := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		var batch collector.ExportTraceServiceRequest
		if body, err := io.ReadAll(req.Body); err != nil || proto.Unmarshal(body, &batch) != nil || req.URL.Path != "/v1/traces" {
			m.Errorf("a request for %s is not OTLP", req.URL)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, resource := range batch.ResourceSpans {
			r.spans = append(r.spans, resource.ScopeSpans[0].Spans...)
		}
	}))
	m.Cleanup(server.Close)
	m.env = append(m.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL, "OTEL_BSP_SCHEDULE_DELAY=100")
	return r
}

func (r *receiver) all() []*otlp.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.spans)
}

func attributeOf(span *otlp.Span, key string) string {
	for _, attribute := range span.Attributes {
		if attribute.Key == key {
			return attribute.Value.GetStringValue()
		}
	}
	return ""
}

// outline draws the spans below a parent in the order of their ends, and checks that each lies within it.
func outline(t *testing.T, all []*otlp.Span, parent *otlp.Span, indent string) (text string) {
	slices.SortStableFunc(all, func(a, b *otlp.Span) int { return int(int64(a.EndTimeUnixNano - b.EndTimeUnixNano)) })
	for _, span := range all {
		if !bytes.Equal(span.ParentSpanId, parent.GetSpanId()) {
			continue
		}
		if parent != nil && (!bytes.Equal(span.TraceId, parent.TraceId) || span.StartTimeUnixNano < parent.StartTimeUnixNano || span.EndTimeUnixNano > parent.EndTimeUnixNano) {
			t.Errorf("%s is not within %s", span.Name, parent.Name)
		}
		text += indent + strings.TrimSpace(span.Name+" "+attributeOf(span, "error.type")) + "\n" + outline(t, all, span, indent+"  ")
	}
	return text
}

func TestOneTraceAcrossATakeover(t *testing.T) {
	m := newMachine(t).released()
	m.onNATS()
	var stalled atomic.Bool
	m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
		switch {
		case prompt(req) == "private slow" && req.Turn == 1:
			return calls(tool("list_files", `{}`))
		case prompt(req) == "private slow" && req.Turn == 2:
			if !stalled.Swap(true) {
				<-req.HTTP.Context().Done()
			}
			return calls(tool("agent", `{"prompt": "private help"}`))
		}
		return scripted.Reply{Text: "private answer"}
	}))
	spans := m.receiveSpans()
	m.save("w.js", testMeta+"await agent('private', {label: 'early'}); return agent('private slow', {label: 'late'})")
	first := m.start("runner")
	m.spool("workflow", "run", "w.js", "--session", "w", "--detach")
	m.await("the second agent waits for the model", func() bool { return stalled.Load() && len(spans.all()) == 4 })
	first.kill()
	second := m.start("runner")
	m.spool("wait", "w")
	m.await("the spans have come", func() bool { return len(spans.all()) >= 12 })
	second.terminate()
	second.exits(0)

	m.equal("the tree", "\n"+outline(t, spans.all(), nil, ""), `
invoke_workflow test
  invoke_agent early
    chat scripted
  invoke_agent late
    chat scripted
    execute_tool list_files
    chat scripted taken_over
    chat scripted
    execute_tool agent
      invoke_agent
        chat scripted
    chat scripted
`)
	m.equal("the spans", len(spans.all()), 12)
	m.equal("content that was not asked for", strings.Contains(fmt.Sprint(spans.all()), "private"), false)
	if early, top := spans.all()[0], spans.all()[11]; attributeOf(early, "spool.actor") == attributeOf(top, "spool.actor") {
		t.Error("one runner did all the work")
	}
}

func TestTracesFollowTheEnvironment(t *testing.T) {
	m := newMachine(t).released()
	m.serve(scripted.Script(func(scripted.Request) scripted.Reply { return scripted.Reply{Text: "the answer"} }))
	spans := m.receiveSpans()
	run := func(status int, variables ...string) *process {
		p := m.command("run", "-q", "caf\xe9?")
		p.cmd.Env = append(slices.Clip(m.env), variables...)
		p.start().exits(status)
		return p
	}
	run(0, "OTEL_SDK_DISABLED=TRUE")
	run(0, "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0")
	run(2, "OTEL_EXPORTER_OTLP_PROTOCOL=smtp")
	dead, release, err := deadAddress()
	m.check(err)
	defer release()
	m.equal("the answer with no endpoint", run(0, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+dead).stdout.String(), "the answer\n")
	m.equal("the spans so far", len(spans.all()), 0)

	run(0, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
	m.await("the spans have come", func() bool { return len(spans.all()) == 2 })
	chat := spans.all()[0]
	m.equal("the input", attributeOf(chat, "gen_ai.input.messages"), "[{\"role\":\"user\",\"parts\":[{\"type\":\"text\",\"content\":\"caf\ufffd?\"}]}]")
	m.equal("the output", attributeOf(chat, "gen_ai.output.messages"), `[{"role":"assistant","parts":[{"type":"text","content":"the answer"}],"finish_reason":"stop"}]`)
}
