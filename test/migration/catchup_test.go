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

// A pairing is an ensemble of three in which the server "ahead" will be the leader that
// synchronizes the server "behind". One of the two is zooid, and the other is Apache.
type pairing struct {
	ensemble
	ahead, behind, third *cluster.Server
}

// inBothPairings runs test once with a zooid leader and once with an Apache leader. The
// server "ahead" has a higher id than the server "third", so it wins an election in
// which their histories are equal.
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

// wantSameAfterRestart restarts the server "behind", and checks its tree again, to show
// that the earlier synchronization also left correct files on disk. The server must
// rejoin with a DIFF, which would not repair any error in those files.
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

// diverge leaves the server "behind" isolated, with a txn in its log that no other server has.
// The server "ahead" then leads a new epoch that has no txn yet. diverge returns the tree
// without the extra txn, and the numbers of DIFFs, TRUNCs and SNAPs that "behind" has received
// so far.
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
	conn.Close() // Otherwise zooid would hold the write, and send it to the next leader.
	p.Isolate(p.behind)
	p.Eventually("the others elect", func() bool { return p.ahead.Leads() && !p.behind.Leads() })
	return want, before
}

func TestDivergedServerGetsATrunc(t *testing.T) {
	inBothPairings(t, func(p pairing) {
		want, before := p.diverge()
		// Kill the third server. A zooid leader sends an Apache server a TRUNC only if it needs
		// that server for a quorum.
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
