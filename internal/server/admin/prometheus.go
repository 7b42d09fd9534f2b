package admin

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/replica"
)

// exposition is the sink for Prometheus's text format. As in Apache, names have
// no prefix and no _total.
type exposition []byte

func (e *exposition) declare(name, kind string) {
	*e = fmt.Appendf(*e, "# HELP %s %[1]s\n# TYPE %[1]s %s\n", name, kind)
}

func (e *exposition) sample(name string, value any) { *e = fmt.Appendf(*e, "%s %v\n", name, value) }

func (e *exposition) labelled(name, label, text string, value any) {
	text = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(strings.ToValidUTF8(text, "\ufffd"))
	e.sample(name+"{"+label+`="`+text+`"}`, value)
}

func (e *exposition) gauge(name string, value any) {
	e.declare(name, "gauge")
	e.sample(name, value)
}

func (e *exposition) counter(name string, value int64) {
	e.declare(name, "counter")
	e.sample(name, value)
}

func (e *exposition) reasons(name string, parts []Count) {
	e.declare(name, "counter")
	for _, p := range parts {
		e.labelled(name, "reason", p.Reason, p.Count)
	}
}

func (e *exposition) namespaces(name, kind string, list []replica.Namespace, value func(replica.Namespace) int64) {
	e.declare(name, kind)
	for _, n := range list {
		e.labelled(name, "key", n.Name, value(n))
	}
}

func (e *exposition) summary(name string, d *metrics.Distribution, percentiles bool) {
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

// info is a gauge of 1 that carries a text, if there is one.
func (e *exposition) info(name, label, text string) {
	const maxLabel = 1024
	if text != "" {
		e.declare(name, "gauge")
		e.labelled(name, label, text[:min(len(text), maxLabel)], 1)
	}
}

// serveMetrics answers without a quorum too, which is when it matters most.
func (m *Monitor) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	s := m.status()
	var e exposition
	m.report(&s, &e)
	e.info("zooid_version_info", "version", versionText)
	e.info("zooid_state_info", "state", s.mode())
	e.info("zooid_largest_child_list_info", "path", s.extremes.ChildrenPath)
	e.info("zooid_sequence_room_info", "path", s.extremes.SequencePath)
	if m.LogLinesLost != nil {
		e.counter("zooid_log_lines_lost", m.LogLinesLost())
	}
	e.gauge("process_start_time_seconds", m.Started.Unix())
	respond(w, http.StatusOK, "text/plain; version=0.0.4; charset=utf-8", e)
}
