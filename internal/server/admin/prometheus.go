package admin

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/replica"
)

// prometheusSink is the statsSink that writes Prometheus's text format. As in Apache, metric
// names have no prefix, and counters have no _total suffix.
type prometheusSink []byte

func (e *prometheusSink) declare(name, kind string) {
	*e = fmt.Appendf(*e, "# HELP %s %[1]s\n# TYPE %[1]s %s\n", name, kind)
}

func (e *prometheusSink) sample(name string, value any) { *e = fmt.Appendf(*e, "%s %v\n", name, value) }

func (e *prometheusSink) labelled(name, label, text string, value any) {
	text = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(strings.ToValidUTF8(text, "\ufffd"))
	e.sample(name+"{"+label+`="`+text+`"}`, value)
}

func (e *prometheusSink) gauge(name string, value any) {
	e.declare(name, "gauge")
	e.sample(name, value)
}

func (e *prometheusSink) counter(name string, value int64) {
	e.declare(name, "counter")
	e.sample(name, value)
}

func (e *prometheusSink) reasons(name string, parts []Count) {
	e.declare(name, "counter")
	for _, p := range parts {
		e.labelled(name, "reason", p.Reason, p.Count)
	}
}

func (e *prometheusSink) namespaces(name, kind string, list []replica.Namespace, value func(replica.Namespace) int64) {
	e.declare(name, kind)
	for _, n := range list {
		e.labelled(name, "key", n.Name, value(n))
	}
}

func (e *prometheusSink) summary(name string, d *metrics.Distribution, percentiles bool) {
	e.declare(name, "summary")
	quantiles := []float64{0.5}
	if percentiles {
		quantiles = append(quantiles, 0.9, 0.99)
	}
	for _, q := range quantiles {
		e.labelled(name, "quantile", fmt.Sprint(q), fractionalMillis(d.Quantile(q)))
	}
	e.sample(name+"_count", d.Count)
	e.sample(name+"_sum", fractionalMillis(d.Total))
}

// info writes a gauge with the value 1, and with the string `text` as the value of its label. It
// writes nothing if that string is empty.
func (e *prometheusSink) info(name, label, text string) {
	const maxLabel = 1024
	if text != "" {
		e.declare(name, "gauge")
		e.labelled(name, label, text[:min(len(text), maxLabel)], 1)
	}
}

// serveMetrics answers /metrics. It answers even without a quorum, which is when operators need
// the metrics most.
func (m *Monitor) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	respond(w, http.StatusOK, "text/plain; version=0.0.4; charset=utf-8", m.inTurn(true, m.metrics))
}

func (m *Monitor) metrics() []byte {
	s := m.status()
	var e prometheusSink
	m.report(&s, &e)
	e.info("zooid_version_info", "version", versionText)
	e.info("zooid_state_info", "state", s.mode())
	e.info("zooid_largest_child_list_info", "path", s.extremes.ChildrenPath)
	e.info("zooid_sequence_room_info", "path", s.extremes.SequencePath)
	if m.LogLinesLost != nil {
		e.counter("zooid_log_lines_lost", m.LogLinesLost())
	}
	e.gauge("process_start_time_seconds", m.Started.Unix())
	return e
}
