package gateway

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kafkasql/kafkasql/internal/cache"
	"github.com/kafkasql/kafkasql/internal/memory"
)

const readyTimeout = 5 * time.Second

// No metric names a user, a topic or a statement, since they are served without a login.
type metrics struct {
	registry               *prometheus.Registry
	connections, analytics prometheus.Gauge
	logins, errors         *prometheus.CounterVec
	rows, bytes            prometheus.Counter
	duration               prometheus.Histogram
}

func newMetrics(budget *memory.Budget, limit int64, cached *cache.Cache) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("kafkasql_gateway_", registry))
	add.NewGauge(prometheus.GaugeOpts{Name: "memory_limit_bytes", Help: "The memory that clients may hold together."}).Set(float64(limit))
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "memory_bytes", Help: "The memory that they hold."}, func() float64 { return float64(budget.Used()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "cache_bytes", Help: "The memory that the cache holds, of what they leave."},
		func() float64 { return float64(cached.Totals().Bytes) })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "fetched_messages_total", Help: "Messages that scans have fetched."},
		func() float64 { return float64(cached.Totals().Fetched) })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "cached_messages_total", Help: "Messages that needed no fetch."},
		func() float64 { return float64(cached.Totals().Cached) })
	return &metrics{
		registry:    registry,
		connections: add.NewGauge(prometheus.GaugeOpts{Name: "connections", Help: "Clients logged in."}),
		analytics:   add.NewGauge(prometheus.GaugeOpts{Name: "analytic_statements", Help: "Analytic statements running."}),
		logins:      add.NewCounterVec(prometheus.CounterOpts{Name: "logins_total", Help: "Logins, accepted or refused."}, []string{"outcome"}),
		errors:      add.NewCounterVec(prometheus.CounterOpts{Name: "errors_total", Help: "Errors sent to clients."}, []string{"sqlstate"}),
		rows:        add.NewCounter(prometheus.CounterOpts{Name: "sent_rows_total", Help: "Rows sent to clients."}),
		bytes:       add.NewCounter(prometheus.CounterOpts{Name: "sent_bytes_total", Help: "Bytes sent to clients."}),
		duration: add.NewHistogram(prometheus.HistogramOpts{
			Name: "statement_seconds", Help: "Time of each query, Execute or FETCH.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}),
	}
}

// Handler serves /healthz (the process is up), /readyz (it takes clients, and
// Kafka answers) and Prometheus's /metrics. It asks for no login.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if s.draining.Err() != nil {
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if err := s.db.Ping(ctx); err != nil {
			s.log.Warn("Kafka does not answer", "error", err)
			http.Error(w, "Kafka does not answer", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
