package main

import (
	"cmp"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/version"
	"github.com/frockhost/frockhost/manifest"
)

// latencyBuckets are the bounds, in seconds, of the histogram of tool calls' durations. They range from one round
// trip to a plugin up to a slow command.
var latencyBuckets = []float64{.00025, .001, .0025, .01, .025, .1, .25, 1, 2.5, 10, 30, 120}

// metrics are what GET /metrics reports. Their names and labels are a contract: see docs/operation.md.
// They are safe for concurrent use.
type metrics struct {
	registry *prometheus.Registry

	calls, denials, hookFailures, restarts *prometheus.CounterVec
	latency                                *prometheus.HistogramVec
	reloads                                prometheus.Counter
	inFlight, sessions                     prometheus.Gauge
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	add.NewGauge(prometheus.GaugeOpts{
		Name: "frockhost_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.Host},
	}).Set(1)
	return &metrics{
		registry:     registry,
		calls:        counter("frockhost_calls_total", "Tool calls that have ended, nested ones too.", "package", "tool", "outcome"),
		denials:      counter("frockhost_denials_total", "Tool calls that were denied, by the stage that did it.", "package", "tool", "stage"),
		hookFailures: counter("frockhost_hook_failures_total", "Turns of a hook that failed.", "package", "event"),
		restarts:     counter("frockhost_restarts_total", "Tries at replacing a process that crashed or was killed.", "package"),
		latency: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "frockhost_call_duration_seconds", Help: "Time from a tool call's request to its result.", Buckets: latencyBuckets,
		}, []string{"package", "tool"}),
		reloads:  add.NewCounter(prometheus.CounterOpts{Name: "frockhost_reloads_total", Help: "Reloads that changed what is served."}),
		inFlight: add.NewGauge(prometheus.GaugeOpts{Name: "frockhost_calls_in_flight", Help: "Tool calls that have begun and not ended."}),
		sessions: add.NewGauge(prometheus.GaugeOpts{Name: "frockhost_sessions", Help: "Open MCP sessions."}),
	}
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) setSessions(open int) { m.sessions.Set(float64(open)) }

func (m *metrics) trace() host.Trace {
	return host.Trace{
		CallStarted: func(host.CallInfo) { m.inFlight.Inc() },
		CallDone: func(call host.CallInfo, outcome host.CallOutcome) {
			m.inFlight.Dec()
			m.calls.WithLabelValues(call.Package, call.Tool, cmp.Or(string(outcome.ErrorKind), "ok")).Inc()
			m.latency.WithLabelValues(call.Package, call.Tool).Observe(outcome.Duration.Seconds())
			if outcome.DeniedBy != "" {
				m.denials.WithLabelValues(call.Package, call.Tool, string(outcome.DeniedBy)).Inc()
			}
		},
		HookFailed: func(id string, event manifest.Event) { m.hookFailures.WithLabelValues(id, string(event)).Inc() },
		Restarted:  func(id string) { m.restarts.WithLabelValues(id).Inc() },
	}
}

// follow adds the gauges of the host's health, and counts the host's reloads until stop is called. Call it only
// once.
func (m *metrics) follow(h *host.Host) (stop func()) {
	for _, status := range []host.Status{host.StatusOK, host.StatusDegraded, host.StatusImpaired, host.StatusDown, host.StatusDraining} {
		promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{
			Name: "frockhost_status", Help: "1 for the status that /healthz gives, and 0 for the others.",
			ConstLabels: prometheus.Labels{"status": string(status)},
		}, func() float64 {
			if h.Health().Status == status {
				return 1
			}
			return 0
		})
	}
	m.initCounters(h.Packages())
	return h.Subscribe(func(n host.Notice) {
		if n.Kind == host.NoticeChanged {
			m.initCounters(h.Packages())
			m.reloads.Inc()
		}
	})
}

// initCounters creates the counters of rare events at zero. Otherwise Prometheus's increase() would miss the first
// event of each.
func (m *metrics) initCounters(packages []host.Package) {
	for _, p := range packages {
		m.restarts.WithLabelValues(p.ID)
		for _, tool := range p.Tools {
			for _, by := range []host.Denier{host.DeniedByAdmission, host.DeniedByPolicy, host.DeniedByHook, host.DeniedByUser} {
				m.denials.WithLabelValues(p.ID, tool, string(by))
			}
		}
		for _, event := range p.Hooks {
			m.hookFailures.WithLabelValues(p.ID, string(event))
		}
	}
}
