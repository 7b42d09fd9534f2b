package faults

import (
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestDeposedLeaderGivesNoStaleRead(t *testing.T) { testEachDeposal(t, cluster.Zooid.Times(3)) }

func testEachDeposal(t *testing.T, kinds []cluster.Kind) {
	// With these settings, the old leader's serving lease, its permission to answer clients,
	// lasts for the whole test, so it never notices that it has been deposed.
	longLease := map[string]string{"zooid.silenceLimit": "30000", "syncLimit": "120", "minSessionTimeout": "90000"}
	for name, c := range map[string]struct {
		settings map[string]string
		depose   func(scene)
	}{
		"cut off":                  {shortTimeouts(), scene.split},
		"cut off within its lease": {longLease, scene.splitAndHangUp},
		"paused": {shortTimeouts(), func(s scene) {
			s.pause()
			s.split() // Cut it off too, so that it does not learn of the new leader when it resumes.
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testDeposedLeader(t, kinds, c.settings, c.depose)
		})
	}
}

func testDeposedLeader(t *testing.T, kinds []cluster.Kind, settings map[string]string, depose func(scene)) {
	const key, fresh = "/key", "fresh"
	c := start(t, kinds, settings, key)
	leader := electKind(t, c, cluster.Zooid) // Only zooid is tested as leader: Apache answers a sync request without a quorum.
	s := scene{c, t, []*cluster.Server{leader}, c.VotersBut(leader)}
	reader := harness.AwaitSession(t, leader, harness.LongSession)

	depose(s)
	repeatUntilDone(t, s.others[0], rawclient.SetData(key, []byte(fresh), rawclient.AnyVersion), wire.OK)

	// Send a sync request and a read before the old leader resumes, so that they are waiting for
	// it. If the send fails, the server has refused the requests, which is also correct.
	_ = reader.Send(rawclient.Sync(), rawclient.GetData(key, false))
	s.revive(s.victims)
	reader.Patience = time.Second
	if reply, err := reader.Next(); err == nil && reply.Code == wire.OK {
		t.Fatalf("a leader with no quorum completed a sync: %v", reply)
	}

	// If the old leader has held the requests, it must answer them from the new leader's
	// history once the network heals.
	c.Network.Heal()
	reader.Patience = time.Minute
	if synced, err := reader.Next(); err == nil && synced.Code == wire.OK {
		if read, err := reader.Next(); err == nil && string(read.Data()) != fresh {
			t.Fatalf("the held read gave %q: %v", read.Data(), read)
		}
	}
	harness.Eventually(t, "the old leader answers", func() bool {
		r, err := send(harness.AwaitSession(t, leader, harness.LongSession).Conn, call{verb: syncRead, key: key})
		harness.Check(t, err)
		if r.outcome == done && r.value != fresh {
			t.Fatalf("after healing, the old leader read %v", r)
		}
		return r.outcome == done
	})
}
