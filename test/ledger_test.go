package test

import (
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

type ledger struct {
	*cluster.Ledger
	t *testing.T
}

func startLedger(t *testing.T, c *cluster.Cluster) ledger {
	var interval time.Duration
	if c.Voter(cluster.Apache) != nil {
		// At full speed, zooid would leave a JVM that is starting far too much to catch up with.
		interval = 20 * time.Millisecond
	}
	return ledger{cluster.StartLedger(t, c, interval), t}
}

func (l ledger) awaitProgress(servers ...*cluster.Server) {
	l.t.Helper()
	l.AwaitProgress(servers...)
}

// audit ends the writing, and demands one tree with every acknowledged node.
func (l ledger) audit(servers []*cluster.Server) {
	l.t.Helper()
	l.Stop()
	l.Audit(wantOneTree(l.t, servers))
}
