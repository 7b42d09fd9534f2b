//go:build interop

package migration

import (
	"crypto/rand"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// A pairing is a server that is to be caught up by a leader of the other kind.
type pairing struct {
	ensemble
	ahead, behind, third *cluster.Server
}

// inBothPairings gives ahead a higher id than third, so it wins when their histories tie.
func inBothPairings(t *testing.T, test func(pairing)) {
	t.Parallel()
	for leads, follows := range map[cluster.Kind]cluster.Kind{zooid: apache, apache: zooid} {
		t.Run(string(leads)+" leads", func(t *testing.T) {
			t.Parallel()
			e := start(t, cluster.Options{Voters: []cluster.Kind{zooid, follows, leads}, Proxied: true})
			test(pairing{e, e.Servers[2], e.Servers[1], e.Servers[0]})
		})
	}
}

// wantSameAfterRestart shows that a sync left the right files too: a DIFF would
// repair nothing that is wrong in them.
func (p pairing) wantSameAfterRestart(want tree) {
	p.T.Helper()
	p.behind.Kill()
	p.startAs(p.behind, p.behind.Kind())
	p.wantSyncs(p.behind, syncs{}, syncs{diffs: 1})
	p.wantTree(want, p.Servers...)
}

func TestServerThatWasDownGetsADiffAndAnEmptyOneASnap(t *testing.T) {
	inBothPairings(t, func(p pairing) {
		p.elect(p.ahead)
		written := p.write(p.Servers...)
		for _, want := range []syncs{{diffs: 1}, {snaps: 1}} {
			p.behind.Kill()
			if want.snaps > 0 {
				harness.Wipe(p.T, p.behind)
			}
			written = append(written, p.write(p.ahead)...)
			p.startAs(p.behind, p.behind.Kind())
			p.wantSyncs(p.behind, syncs{}, want)
			written = append(written, p.write(p.behind)...)
			p.wantOneTree(p.Servers, written...)
		}
		p.wantSameAfterRestart(p.readTree(p.ahead))
	})
}

// diverge leaves behind cut off, with a txn in its log that no other server has,
// and ahead leading an epoch with no txn yet. It returns the tree without that
// txn, and the syncs of behind so far.
func (p pairing) diverge() (tree, syncs) {
	p.T.Helper()
	p.elect(p.behind)
	conn := harness.AwaitSession(p.T, p.behind, harness.LongSession)
	want, before := p.wantOneTree(p.Servers, p.write(p.Servers...)...), p.syncsOf(p.behind)
	p.Eventually("the histories tie", func() bool {
		leader, err := p.behind.Status()
		return err == nil && !slices.ContainsFunc(p.Servers, func(s *cluster.Server) bool {
			status, _ := s.Status()
			return status.Zxid != leader.Zxid
		})
	})

	p.Network.Split([]*cluster.Server{p.behind}, p.VotersBut(p.behind))
	orphan := "/" + rand.Text()
	harness.Check(p.T, conn.Send(create(orphan, wire.Persistent)))
	p.Eventually("the orphan is logged", func() bool { return p.behind.Logged(orphan) })
	conn.Close() // Or zooid would hold the write, and send it to the next leader.
	p.Isolate(p.behind)
	p.Eventually("the others elect", func() bool { return p.ahead.Leads() && !p.behind.Leads() })
	return want, before
}

func TestDivergedServerGetsATrunc(t *testing.T) {
	inBothPairings(t, func(p pairing) {
		want, before := p.diverge()
		// zooid sends Apache a TRUNC only if it has no quorum without that server.
		p.third.Kill()
		p.Eventually("the leader resigns", func() bool { return !p.ahead.Leads() })
		p.Network.Heal()
		p.wantTree(want, p.Leader(), p.behind)
		p.wantSyncs(p.behind, before, syncs{truncs: 1})

		p.startAs(p.third, zooid)
		if p.behind.Kind() == apache {
			p.Eventually("the truncated server can be spared, and gets a SNAP", func() bool {
				return p.syncsOf(p.behind).snaps > before.snaps
			})
		}
		p.Leader()
		p.wantSameAfterRestart(want)
	})
}

func TestDivergedServerGetsASnapOnceTheOthersHaveGoneOn(t *testing.T) {
	inBothPairings(t, func(p pairing) {
		_, before := p.diverge()
		want := p.wantOneTree(p.VotersBut(p.behind), p.write(p.ahead)...)
		p.Network.Heal()
		p.wantTree(want, p.behind)
		p.wantSyncs(p.behind, before, syncs{snaps: 1})
		p.wantSameAfterRestart(want)
	})
}
