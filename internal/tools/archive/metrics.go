package archive

import (
	"fmt"
	"net/http"
)

// ServeHTTP answers with the Follower's figures, in Prometheus's text format.
func (f *Follower) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	metric := func(name, kind string, value any, help string) {
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n%[1]s %[4]v\n", "zooid_backup_"+name, help, kind, value)
	}
	// An archive that has nothing yet is infinitely behind, so that an alert on the lag fires for it too.
	var lag any = "+Inf"
	if behind, known := f.Lag(); known {
		lag = behind.Seconds()
	}
	metric("lag_seconds", "gauge", lag, "The age of the oldest committed txn that may be missing from the archive.")
	metric("txns_total", "counter", f.txns.Load(), "The txns that this process has received.")
	metric("histories_total", "counter", f.histories.Load(), "The histories that this process has begun, each with a new snapshot.")
	metric("failures_total", "counter", f.failures.Load(), "The failed attempts to reach the servers, to take a snapshot or to write to the store.")
}
