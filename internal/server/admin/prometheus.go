package admin

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/replica"
)

// prometheusSink is the statsSink that writes Prometheus's text format. As in Apache, metric
// names have no prefix, and counters have no _total suffix. The standard process_* and go_*
// metrics have the names that Prometheus's own Go library gives them.
type prometheusSink []byte

func (e *prometheusSink) declare(name, kind, help string) {
	help = strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(help)
	*e = fmt.Appendf(*e, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func (e *prometheusSink) sample(name string, value any) { *e = fmt.Appendf(*e, "%s %v\n", name, value) }

func (e *prometheusSink) labelled(name, key, text string, value any) {
	e.sample(name+"{"+label(key, text)+"}", value)
}

// maxLabel is the most bytes of a path or a certificate's name that go into a label.
const maxLabel = 1024

// label returns key="text", escaped so that any text stays within the quotes.
func label(key, text string) string {
	return key + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(strings.ToValidUTF8(text, "\ufffd")) + `"`
}

func shortLabel(key, text string) string { return label(key, text[:min(len(text), maxLabel)]) }

func (e *prometheusSink) gauge(name string, value any, help string) {
	e.declare(name, "gauge", help)
	e.sample(name, value)
}

func (e *prometheusSink) counter(name string, value int64, help string) {
	e.declare(name, "counter", help)
	e.sample(name, value)
}

func (e *prometheusSink) reasons(name string, parts []Count, help string) {
	e.declare(name, "counter", help)
	for _, p := range parts {
		e.labelled(name, "reason", p.Reason, p.Count)
	}
}

func (e *prometheusSink) namespaces(name, kind string, list []replica.Namespace, value func(replica.Namespace) int64, help string) {
	e.declare(name, kind, help)
	for _, n := range list {
		e.labelled(name, "key", n.Name, value(n))
	}
}

func (e *prometheusSink) summary(name string, d *metrics.Distribution, percentiles bool, help string) {
	e.declare(name, "summary", help)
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

// histogram writes a distribution in seconds. The bounds of the buckets are powers of two
// microseconds, from 8 µs to about 17 s, because the counts are exact only at such bounds.
func (e *prometheusSink) histogram(name string, d *metrics.Distribution, help string) {
	e.declare(name, "histogram", help)
	for bound := 8 * time.Microsecond; bound <= 1<<24*time.Microsecond; bound *= 2 {
		e.labelled(name+"_bucket", "le", fmt.Sprint(float64(bound)/float64(time.Second)), d.All.Below(bound))
	}
	e.labelled(name+"_bucket", "le", "+Inf", d.All.Count())
	e.sample(name+"_sum", d.Total.Seconds())
	e.sample(name+"_count", d.All.Count())
}

// info writes a gauge with the value 1, and with the string `text` as the value of its label. It
// writes nothing if that string is empty.
func (e *prometheusSink) info(name, key, text, help string) {
	if text != "" {
		e.declare(name, "gauge", help)
		e.sample(name+"{"+shortLabel(key, text)+"}", 1)
	}
}

// serveMetrics answers /metrics. It answers even without a quorum, which is when operators need
// the metrics most.
func (m *Monitor) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	// Listing the certificates may read the key stores. That happens before this request takes its
	// turn, so that a stalled volume does not hold up mntr and other scrapes.
	var certificates []Certificate
	if m.Certificates != nil {
		certificates = m.Certificates()
	}
	respond(w, http.StatusOK, "text/plain; version=0.0.4; charset=utf-8", m.inTurn(true, func() []byte { return m.metrics(certificates) }))
}

// metrics returns all that mntr reports, and then the metrics that only Prometheus has.
func (m *Monitor) metrics(certificates []Certificate) []byte {
	s := m.status()
	var e prometheusSink
	m.report(&s, &e)
	e.info("zooid_version_info", "version", versionText, "The server's version, in the label.")
	e.info("zooid_state_info", "state", s.mode(), "The server's mode, such as leader, in the label. It is absent while the server does not serve.")
	e.info("zooid_largest_child_list_info", "path", s.extremes.ChildrenPath, "The node with the most children, in the label.")
	e.info("zooid_sequence_room_info", "path", s.extremes.SequencePath, "The node with the fewest sequence numbers left, in the label.")
	if m.LogLinesLost != nil {
		e.counter("zooid_log_lines_lost", m.LogLinesLost(), "Lines that were dropped from the server's log.")
	}
	e.histogram("zooid_read_latency_seconds", &s.Clients.Reads, "The time to answer a read. Reads are timed in batches, and srst resets the counts.")
	e.histogram("zooid_update_latency_seconds", &s.Clients.Updates, "The time to answer a write. srst resets the counts.")
	e.histogram("zooid_fsync_seconds", &s.process.Fsync, "The time to write and sync one batch of the transaction log or one epoch file.")
	e.certificates(certificates)
	e.process(m.Started)
	e.goRuntime()
	return e
}
