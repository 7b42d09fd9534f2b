package sim

import (
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// One pass through the event loop can take longer than the peers wait for a silent server, for
// example when it closes a session with a million ephemerals. An election would not help,
// because the same work would take just as long on the next leader.
func TestLongTurnStartsNoElection(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader := s.settle()
		c := s.connect(s.others(leader)[0])
		s.Run(SilenceLimit)
		before := s.elections()
		for _, v := range s.Servers {
			v.LongTurn(2 * SilenceLimit)
			s.Run(3 * SilenceLimit)
		}
		s.create(c, "/a")
		if s.elections() != before || c.Disconnects > 0 {
			s.t.Errorf("%d elections and %d disconnects", s.elections()-before, c.Disconnects)
		}
	})
}

func TestFollowerCatchesUpThoughMoreThanItsBacklogIsWrittenMeanwhile(t *testing.T) {
	const size, backlog = 8 << 10, 64 << 10
	play(t, Options{Voters: 3, Configure: func(cfg *config.Config, l *replica.Limits) {
		cfg.MaxBuffer, cfg.MaxBufferExtra, l.Backlog, l.History.Recent = size+200, 1024, backlog, 0
	}}, func(s *scene) {
		leader := s.settle()
		late, c := s.others(leader)[0], s.connect(leader)
		late.Kill()
		s.create(c, "/a")
		for range 500 {
			s.awaitAnswer(c.Write(Set("/a", make([]byte, size), -1)))
		}
		s.Delay(leader, late, 10*time.Millisecond)
		late.Start()
		for late.Status().Zab.Mode == "" && s.Now() < patience {
			s.awaitAnswer(c.Write(Set("/a", make([]byte, size), -1)))
			s.Run(10 * time.Millisecond)
		}
		if z := late.Status().Zab; z.Mode != "follower" || z.Diffs+z.Snaps != 1 {
			s.t.Errorf("after %d syncs its mode is %q", z.Diffs+z.Snaps, z.Mode)
		}
	})
}

// An Apache follower that the leader has dropped goes on answering its clients until its own
// syncLimit has passed. The sessions of those clients must not expire before then.
func TestSessionsOfADroppedApacheFollowerOutlastItsSyncLimit(t *testing.T) {
	play(t, Options{Voters: 3, AsApache: []int64{1}, Configure: func(cfg *config.Config, _ *replica.Limits) {
		cfg.SyncLimit = 20
	}}, func(s *scene) {
		leader, apache := s.settle(), s.Servers[0]
		for leader == apache {
			apache.Kill()
			s.settle()
			apache.Start()
			leader = s.settle()
		}
		c := s.connectFor(apache, SessionTimeout)
		session := c.Session
		s.Isolate(apache)
		s.Reset(leader, apache)
		s.await("the session expires", func() bool { return !s.Alive(session) })
		if c.Connected() {
			s.t.Error("its client is still connected")
		}
	})
}

// When Apache is told to truncate to a zxid that is not in its log, it keeps a txn that it
// should drop. So an Apache follower that was sent a TRUNC must get a SNAP later.
func TestDivergedApacheFollowerGetsASnapshotInTheEnd(t *testing.T) {
	play(t, Options{Voters: 3, AsApache: []int64{3}}, func(s *scene) {
		apache, a, b := s.Servers[2], s.Servers[0], s.Servers[1]
		s.makeLeader(apache)
		c := s.connect(apache)
		s.settle()
		s.Isolate(apache)
		c.Write(Create("/lost", nil, wire.Persistent))
		s.Run(50 * time.Millisecond)
		apache.Kill()
		c.Vanish()
		s.await("the others go on", func() bool { return s.Leader() != nil && s.Converged() })
		a.Kill()
		b.Kill()
		s.Heal()

		// The new leader needs the Apache server for its quorum. It cannot send a SNAP yet,
		// because the snapshot's zxid would have to be higher than the end of the Apache server's
		// log, and no such txn has committed. So it sends a TRUNC first.
		a.Start()
		apache.Start()
		s.settle()
		if z := apache.Status().Zab; z.Truncs != 1 || z.Snaps != 0 {
			s.t.Fatalf("it got %+v", z.Stats)
		}
		b.Start()
		s.await("it has had a snapshot", func() bool { return apache.Status().Zab.Snaps == 1 })
		s.wantOnAll("/lost", false)
	})
}
