package cli

import (
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
)

func (a *app) warn(text string) {
	a.progress.Line(screen.Yellow, "spool: %s", screen.Clip(text, maxErrorLength))
}

func (a *app) logger() *slog.Logger {
	opts := &slog.HandlerOptions{Level: a.logLevel}
	if a.json {
		return slog.New(slog.NewJSONHandler(&a.log, opts))
	}
	return slog.New(slog.NewTextHandler(&a.log, opts))
}

// logOutput is standard error, except while something else draws the terminal.
type logOutput struct {
	mu       sync.Mutex
	diverted io.Writer
}

func (o *logOutput) divert(to io.Writer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.diverted = to
}

func (o *logOutput) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.diverted != nil {
		return o.diverted.Write(line)
	}
	return os.Stderr.Write(line)
}

func (a *app) warnAll(warnings []events.Text) {
	for _, warning := range warnings {
		a.warn(string(warning))
	}
}
