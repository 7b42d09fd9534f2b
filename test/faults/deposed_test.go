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
	// With these, the old leader believes in itself for the whole test.
	longLease := map[string]string{"zooid.silenceLimit": "30000", "syncLimit": "120", "minSessionTimeout": "90000"}
	for name, c := range map[string]struct {
		settings map[string]string
		depose   func(scene)
	}{
		"cut off":                  {shortTimeouts(), scene.split},
		"cut off within its lease": {longLease, scene.splitAndHangUp},
		"paused": {shortTimeouts(), func(s scene) {
			s.pause()
			s.split() // It must not learn the news as it wakes.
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
	leader := electKind(t, c, cluster.Zooid) // Apache's sync asks no quorum.
	s := scene{c, t, []*cluster.Server{leader}, c.VotersBut(leader)}
	reader := harness.AwaitSession(t, leader, harness.LongSession)

	depose(s)
	repeatUntilDone(t, s.others[0], rawclient.SetData(key, []byte(fresh), rawclient.AnyVersion), wire.OK)

	// A paused leader finds these waiting. A failure to send is a refusal too.
	_ = reader.Send(rawclient.Sync(), rawclient.GetData(key, false))
	s.revive(s.victims)
	reader.Patience = time.Second
	if reply, err := reader.Next(); err == nil && reply.Code == wire.OK {
		t.Fatalf("a leader with no quorum completed a sync: %v", reply)
	}

	// If it has held the requests, it answers them from the new leader's history.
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
