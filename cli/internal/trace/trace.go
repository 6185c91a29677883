// Package trace exports the spans of sessions over OTLP, as the standard OTEL_ variables ask.
//
// A span is made when the commit that ends it is stored. Its ids follow from the log, so the
// spans of one tree join up with no context passed between runners.
package trace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
)

const (
	// A session waits up to flushWait for its spans to be taken, so that a kill in its next step loses none.
	// After one has waited in vain, none waits for the length of a lull.
	flushWait, lull = 500 * time.Millisecond, 30 * time.Second
	closeWait       = 2 * time.Second
)

// Exporter sends spans. It is safe for concurrent use.
type Exporter struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	logger   *slog.Logger
	content  bool
	// hurryUntil is the end of the lull, in Unix nanoseconds.
	hurryUntil atomic.Int64
}

func setting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

// Open returns nil unless the environment asks for traces.
func Open(ctx context.Context, version string, logger *slog.Logger) (*Exporter, error) {
	chosen := strings.FieldsFunc(setting("OTEL_TRACES_EXPORTER"), func(r rune) bool { return r == ',' || r == ' ' })
	addressed := setting("OTEL_EXPORTER_OTLP_ENDPOINT")+setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
	switch {
	case setting("OTEL_SDK_DISABLED") == "true", slices.Contains(chosen, "none"), len(chosen) == 0 && !addressed:
		return nil, nil
	case len(chosen) > 0 && !slices.Contains(chosen, "otlp"): // it is meant for some other program
		logger.Warn("no traces are sent: set OTEL_TRACES_EXPORTER to otlp, or to none")
		return nil, nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("cannot send traces", "error", err) }))
	var out sdk.SpanExporter
	var err error
	switch protocol := cmp.Or(setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), setting("OTEL_EXPORTER_OTLP_PROTOCOL")); protocol {
	case "grpc":
		out, err = otlptracegrpc.New(ctx)
	case "", "http/protobuf", "http/json":
		out, err = otlptracehttp.New(ctx)
	default:
		err = events.Invalidf("the OTLP protocol %.40q is not known: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, http/json or grpc", protocol)
	}
	if err != nil {
		return nil, err
	}
	about, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "spool"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil { // it still has the attributes that could be read
		logger.Warn("cannot read all of OTEL_RESOURCE_ATTRIBUTES", "error", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(out), sdk.WithResource(about), sdk.WithIDGenerator(given{}))
	return &Exporter{
		provider: provider, tracer: provider.Tracer("github.com/spool-runtime/spool", trace.WithInstrumentationVersion(version)), logger: logger,
		content: slices.Contains([]string{"true", "span_only", "span_and_event"}, setting("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")),
	}, nil
}

// Close sends what is left, if that can be done soon.
func (x *Exporter) Close() {
	ctx, stop := context.WithTimeout(context.Background(), closeWait)
	defer stop()
	if x.provider.Shutdown(ctx) != nil {
		x.logger.Warn("some spans were not sent: check that the OTLP endpoint answers")
	}
}

// Export sends the spans of one commit to a store.
func (x *Exporter) Export(store *stream.Store, spans []projections.Span) {
	// Sessions of different stores can have the same id.
	salt := store.ID() + " " + string(store.Namespace()) + " "
	for _, span := range spans {
		x.record(salt, span)
	}
	if time.Now().UnixNano() < x.hurryUntil.Load() {
		return
	}
	// The flush has no deadline of its own, which would drop the batch.
	flushed := make(chan error, 1)
	go func() { flushed <- x.provider.ForceFlush(context.Background()) }()
	select {
	case err := <-flushed:
		if err == nil {
			return
		}
		otel.Handle(err)
	case <-time.After(flushWait):
	}
	x.hurryUntil.Store(time.Now().Add(lull).UnixNano())
}

func (x *Exporter) record(salt string, s projections.Span) {
	digest := func(name string) []byte { return new(sha256.Sum256([]byte(salt + name)))[:] }
	own := ids{trace.TraceID(digest("trace " + s.Trace)), trace.SpanID(digest(s.ID))}
	ctx := context.WithValue(context.Background(), given{}, own)
	if s.Parent != "" {
		// The top of the trace ends last, so the sampler is asked about it ahead of time, with a span that never ends.
		_, top := x.tracer.Start(ctx, "")
		ctx = trace.ContextWithSpanContext(ctx, top.SpanContext().WithSpanID(trace.SpanID(digest(s.Parent))))
	}
	d := describe(s, x.content)
	_, span := x.tracer.Start(ctx, d.name, trace.WithTimestamp(s.Start), trace.WithSpanKind(d.kind), trace.WithAttributes(d.attributes...))
	if d.failure != nil {
		span.SetStatus(codes.Error, string(d.failure.Message))
	}
	span.End(trace.WithTimestamp(s.End.Time))
}

type ids struct {
	trace trace.TraceID
	span  trace.SpanID
}

// given is a generator that returns the ids in the context, and their key there.
type given struct{}

func (g given) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	own, _ := ctx.Value(g).(ids)
	return own.trace, own.span
}

func (g given) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, span := g.NewIDs(ctx)
	return span
}
