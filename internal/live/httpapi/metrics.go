package httpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lakeweir/lakeweir/internal/live/stream"
)

type metrics struct {
	handler  http.Handler
	requests *prometheus.HistogramVec
}

func newMetrics(tables Tables, source Source) *metrics {
	registry := prometheus.NewRegistry()
	m := &metrics{
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "lakeweir_request_seconds", Help: "Time to answer a request.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"route", "status"}),
	}
	registry.MustRegister(m.requests, newTableMetrics(tables, source),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if source != nil {
		registry.MustRegister(prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: "lakeweir_source_held_bytes", Help: "Log that the source keeps for the tables, when it was last asked."},
			func() float64 { return float64(source.Status().HeldBytes) }))
	}
	return m
}

func (m *metrics) serve(w http.ResponseWriter, r *http.Request) error {
	m.handler.ServeHTTP(w, r)
	return nil
}

func (m *metrics) observe(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Observe(took.Seconds())
}

// tableMetrics reads each stream's status when it is scraped.
type tableMetrics struct {
	tables  Tables
	source  Source
	metrics []tableMetric
	behind  *prometheus.Desc
}

type tableMetric struct {
	*prometheus.Desc
	kind  prometheus.ValueType
	value func(stream.Status) float64
	// always is set for what is known of a table even while it has no stream.
	always bool
}

func newTableMetrics(tables Tables, source Source) *tableMetrics {
	t := &tableMetrics{tables: tables, source: source}
	t.behind = prometheus.NewDesc("lakeweir_lag_records", "Offsets of the topic that have not been read.", []string{"table"}, nil)
	add := func(kind prometheus.ValueType, name, help string, value func(stream.Status) float64) {
		description := prometheus.NewDesc("lakeweir_"+name, help, []string{"table"}, nil)
		t.metrics = append(t.metrics, tableMetric{description, kind, value, name == "lag_seconds" || name == "failing"})
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	add(gauge, "committed_lsn", "Position of the last committed transaction.", func(s stream.Status) float64 { return float64(s.Committed) })
	add(gauge, "flushed_lsn", "Position that the table itself has reached.", func(s stream.Status) float64 { return float64(s.Flushed) })
	add(gauge, "buffered_rows", "Rows that are committed and not flushed.", func(s stream.Status) float64 { return float64(s.BufferedRows) })
	add(gauge, "buffered_bytes", "Bytes that are committed and not flushed.", func(s stream.Status) float64 { return float64(s.BufferedBytes) })
	add(gauge, "lag_seconds", "Age of the oldest commit, here or at the source, that the table may lack.", lagOf)
	add(gauge, "open_transactions", "Named transactions that have not ended.", func(s stream.Status) float64 { return float64(len(s.Open)) })
	add(counter, "flushes_total", "Commits to the table.", func(s stream.Status) float64 { return float64(s.Flushes) })
	add(counter, "skipped_total", "Transactions that were replays.", func(s stream.Status) float64 { return float64(s.Skipped) })
	add(gauge, "failing", "1 if the stream is broken, its last flush failed, or its source does not feed it.", func(s stream.Status) float64 {
		if s.Err != nil || s.FlushErr != nil {
			return 1
		}
		return 0
	})
	return t
}

func (t *tableMetrics) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- t.behind
	for _, metric := range t.metrics {
		descriptions <- metric.Desc
	}
}

func (t *tableMetrics) Collect(values chan<- prometheus.Metric) {
	open, source := t.tables.Open(), statusOf(t.source)
	collect := func(name string, status stream.Status) {
		status = source.amend(name, status)
		for _, metric := range t.metrics {
			if metric.always || open[name] != nil {
				values <- prometheus.MustNewConstMetric(metric.Desc, metric.kind, metric.value(status), name)
			}
		}
	}
	for name, s := range open {
		collect(name, s.Status())
	}
	for name, arrears := range source.Tables {
		if arrears.Records != nil {
			values <- prometheus.MustNewConstMetric(t.behind, prometheus.GaugeValue, float64(*arrears.Records), name)
		}
		if open[name] == nil {
			collect(name, stream.Status{})
		}
	}
}
