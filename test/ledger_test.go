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
		// Slow the writers down. At full speed, an Apache server that is starting would have
		// far too many txns to catch up on.
		interval = 20 * time.Millisecond
	}
	return ledger{cluster.StartLedger(t, c, interval), t}
}

func (l ledger) awaitProgress(servers ...*cluster.Server) {
	l.t.Helper()
	l.AwaitProgress(servers...)
}

// audit stops the writers, and checks that all the servers have the same tree, with
// every acknowledged znode in it.
func (l ledger) audit(servers []*cluster.Server) {
	l.t.Helper()
	l.Stop()
	l.Audit(wantOneTree(l.t, servers))
}
