// Package monitor is the HTTP side of a long-lived spool process: /healthz,
// /readyz and Prometheus /metrics, on a mux that takes further routes.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	headerWait, idleWait = 10 * time.Second, 2 * time.Minute
	maxHeaderBytes       = 64 << 10
	// maxScrapes bounds the requests for /metrics in hand, since each may ask NATS a question.
	maxScrapes = 8
	// closeWait is how long requests in hand have to finish.
	closeWait = 2 * time.Second
)

// Subject is a process to watch.
type Subject interface {
	prometheus.Collector
	// Ready returns nil, or why the process should be given no work.
	Ready() error
}

// Routes returns the three routes. They need no token, and tell nothing of any session's content.
func Routes(subject Subject) *http.ServeMux {
	registry := prometheus.NewRegistry()
	registry.MustRegister(subject, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := subject.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

// Listen serves handler until stop returns. It logs the address, which tells the port if that was 0.
func Listen(address string, handler http.Handler, logger *slog.Logger) (_ *net.TCPAddr, stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: choose another address with --listen", err)
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: headerWait, IdleTimeout: idleWait, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	logger.Info("listening", "url", "http://"+listener.Addr().String())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("stopped listening", "error", err)
		}
	}()
	return listener.Addr().(*net.TCPAddr), func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeWait)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
		<-done
	}, nil
}
