package monitor

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spool-runtime/spool/events/stream"
)

var errDisconnected = errors.New("not connected to NATS")

// samples writes the metrics of one scrape. Their values are read at that moment, so nothing is counted twice.
type samples chan<- prometheus.Metric

func (out samples) gauge(name, help string, value float64) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
}

func (out samples) counter(name, help string, value float64) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.CounterValue, value)
}

func (out samples) flag(name, help string, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	out.gauge(name, help, value)
}

func (out samples) connection(log *stream.Store) {
	out.flag("spool_nats_connected", "Whether the process is connected to NATS.", log.Connected() > 0)
}

// byLabel writes a series for each key. Those in always are there from the start, so that a rate sees the first count.
func byLabel[K ~string, N int | int64 | uint64 | float64](out samples, kind prometheus.ValueType, name, help, label string, values map[K]N, always ...K) {
	desc := prometheus.NewDesc(name, help, []string{label}, nil)
	for _, key := range always {
		if _, counted := values[key]; !counted {
			out <- prometheus.MustNewConstMetric(desc, kind, 0, string(key))
		}
	}
	for key, value := range values {
		// A key from a log can be anything, and a label must be UTF-8.
		if metric, err := prometheus.NewConstMetric(desc, kind, float64(value), string(key)); err == nil {
			out <- metric
		}
	}
}
