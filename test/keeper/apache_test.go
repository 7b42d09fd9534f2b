//go:build interop

package keeper

import (
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestApacheJoinsAndLeadsAnEnsembleWithKeepersDialect(t *testing.T) {
	t.Parallel()
	outliveAStranger(t, proxiedEnsemble(t), func(s *cluster.Server) { harness.Check(t, s.StartAs(cluster.Apache)) })
}

func TestApacheLoadsTheLogOfKeepersWrites(t *testing.T) {
	s, c := standalone(t, nil)
	c.OK(writeEverything("/a")...)
	want := harness.Must(cluster.OneTree(s))
	s.Kill()
	harness.Check(t, s.StartAs(cluster.Apache))
	harness.AwaitSession(t, s, harness.LongSession)
	harness.Check(t, harness.Must(cluster.OneTree(s)).Compare(want))
	if n := harness.Metric(t, s, "zk_digest_mismatches_count"); n != 0 || s.Logged("First digest mismatch") {
		t.Errorf("Apache counts %d digest mismatches", n)
	}
}
