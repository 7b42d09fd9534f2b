package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func TestWritesInFlightAreAnsweredOrSentAgainAfterAnElection(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, a, b := s.settleThree()
		c := s.connect(a)
		s.settle()
		old := leader.epoch()
		a.DiskTime, b.DiskTime = 2*moment, 2*moment
		logged := c.Write(persistent("/a"))
		s.Run(moment)
		s.Cut(a, leader)
		s.Cut(b, leader)
		unheard := []*Call{c.Write(Set("/a", []byte("1"), 0)), c.Sync(), c.Write(Set("/a", []byte("2"), 1)), c.Sync()}
		read := c.Get("/a", false)
		s.Run(2 * moment)
		s.require(!logged.Done() && !a.has("/a"), "the first write committed before the election")
		leader.PowerCut()

		s.require(s.awaitAnswer(logged).Code == wire.OK && logged.Zxid.Epoch() == old, "the write in the history was sent again")
		for _, call := range unheard {
			s.require(s.awaitAnswer(call).Code == wire.OK && call.Zxid.Epoch() > old, "%v gave %d at %v", call, call.Code, call.Zxid)
		}
		s.require(string(s.awaitAnswer(read).Data) == "2" && c.Disconnects == 0, "the client noticed")
	})
}

func TestClientsAreNotKeptIfEitherLeaderIsApache(t *testing.T) {
	for name, apache := range map[string]int64{"the old": 3, "the new": 2} {
		t.Run(name, func(t *testing.T) {
			play(t, Options{Voters: 3, AsApache: []int64{apache}}, func(s *scene) {
				s.makeLeader(s.Servers[2])
				c := s.connect(s.Servers[0])
				s.settle()
				s.Servers[2].Kill()
				s.require(s.settle() == s.Servers[1], "server 2 does not lead")
				s.Run(moment)
				s.require(c.Disconnects == 1, "%d disconnects", c.Disconnects)
			})
		})
	}
}

func TestConnectionClosesWhereTheFateOfItsWriteIsUnknown(t *testing.T) {
	// In each case a server is cut off while its client has a write in flight, and misses some
	// other writes. If the field `elect` is true, an election happens meanwhile. The field
	// `snaps` is the number of SNAPs that the server must receive to catch up. The field `close`
	// says whether the server must then close the client's connection.
	cases := map[string]struct {
		limit        func(*replica.Limits)
		writes       int
		snaps        int64
		elect, close bool
	}{
		"known after a DIFF": {limit: func(*replica.Limits) {}, writes: 10, elect: true},
		"after a long DIFF":  {limit: func(l *replica.Limits) { l.History.Unapplied = 4000 }, writes: 10, elect: true, close: true},
		"after a SNAP": {limit: func(l *replica.Limits) {
			l.History.Recent, l.History.SnapshotFloor = 0, 20_000
		}, writes: 200, snaps: 1, elect: true, close: true},
		"in the same epoch": {limit: func(*replica.Limits) {}, writes: 10, close: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			play(t, Options{Voters: 3, Configure: func(cfg *config.Config, l *replica.Limits) {
				tc.limit(l)
				cfg.PurgeInterval = 100 * time.Millisecond
			}}, func(s *scene) {
				leader, a, b := s.settleThree()
				c, other := s.connect(a), s.connect(b)
				s.create(other, "/a")
				s.settle()
				before := a.Status().Zab
				s.Isolate(a)
				call := c.Write(persistent("/b"))
				for range tc.writes {
					s.awaitAnswer(other.Write(Set("/a", make([]byte, 1000), -1)))
				}
				if tc.elect {
					leader.Kill()
					leader.Start()
				}
				s.Run(time.Second)
				s.require(!call.Done(), "the connection was not kept")
				s.Heal()
				s.await("the call ends", call.Done)
				s.settle()
				s.require(a.Status().Zab.Snaps-before.Snaps == tc.snaps, "it got %+v", a.Status().Zab.Stats)
				s.require(call.Lost == tc.close, "the connection closed: %v", call.Lost)
			})
		})
	}
}

func TestWritesOfAHalfOpenConnectionDoNotComeBack(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, a, b := s.settleThree()
		c := s.connect(a)
		s.create(c, "/a")
		s.Isolate(a)
		stale := c.Write(Set("/a", []byte("stale"), -1))
		s.Run(2 * SilenceLimit)
		c.Home = b
		c.Abandon(2 * patience)
		s.await("the session resumes", c.Connected)
		s.require(prepare.IsResume(&s.records[s.Tip()].Txn), "the resume was answered with no txn")
		s.awaitAnswer(c.Write(Set("/a", []byte("fresh"), -1)))

		// The client stops for good, so it resumes its session on no server in the next epoch.
		// Server `a` can then learn that its old connection is stale only from the txn that
		// recorded the earlier resume.
		c.Vanish()
		s.Run(moment)
		leader.Kill()
		leader.Start()
		s.Run(time.Second)
		s.require(a.Status().Clients.Connections == 1, "the old connection was not kept")
		s.Heal()
		s.settle()
		s.Run(time.Second)
		s.require(a.Status().Zab.Snaps == 0 && a.Status().Clients.Connections == 0, "the resume did not close it")
		s.require(stale.committed == 0, "the old write came back")
	})
}

func TestLeaderThatIsToldToStopHandsOver(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, a, b := s.settleThree()
		old, own := leader.epoch(), s.connect(leader)
		stop := s.keepWriting(time.Millisecond, s.connect(a), s.connect(b))
		last := own.Write(persistent("/a"))
		s.await("its client's write is proposed", func() bool {
			for _, r := range s.records {
				if r.Session == own.Session && r.Type == wire.OpCreate {
					return true
				}
			}
			return false
		})
		leader.Stop()
		s.awaitSuccessor(leader)
		s.Run(5 * moment)
		longest := stop()
		s.require(longest < 2*moment, "a write took %v", longest)
		s.require(last.committed.Epoch() == old, "it did not commit what it had proposed")
		s.require(!leader.Running() && a.epoch() == old+1, "it still runs, or the election took retries")
	})
}

func TestLeaderHandsOverBeforeTheCounterEnds(t *testing.T) {
	const lastCounter = 50
	play(t, Options{Voters: 3, Configure: func(_ *config.Config, l *replica.Limits) { l.LastCounter = lastCounter }}, func(s *scene) {
		leader, a, b := s.settleThree()
		stop := s.keepWriting(2*time.Millisecond, s.connect(leader), s.connect(a), s.connect(b))
		s.await("three epochs are used up", func() bool { return s.Tip().Epoch() > 3 })
		longest := stop()
		s.require(longest < 3*moment, "a write took %v", longest)
		for z, r := range s.records {
			s.require(z.Counter() <= lastCounter && r.committed, "%v is past the end, or was dropped", z)
			s.require(r.prev == 0 || r.prev.Epoch() == z.Epoch() || r.prev.Counter() == lastCounter, "an epoch ended at %v", r.prev)
		}
	})
}

func TestOneBadFollowerStartsNoElection(t *testing.T) {
	const spell = 2 * time.Second
	troubles := map[string]func(s *scene, leader, f *Server){
		"slow disk":  func(s *scene, _, f *Server) { f.DiskTime = spell; s.Run(spell); f.DiskTime = 0 },
		"slow link":  func(s *scene, leader, f *Server) { s.Delay(leader, f, spell); s.Run(spell) },
		"paused":     func(s *scene, _, f *Server) { f.Pause(); s.Run(spell); f.Resume() },
		"cut off":    func(s *scene, _, f *Server) { s.Isolate(f); s.Run(spell) },
		"deaf":       func(s *scene, leader, f *Server) { s.Cut(leader, f); s.Run(spell) },
		"mute":       func(s *scene, leader, f *Server) { s.Cut(f, leader); s.Run(spell) },
		"flapping":   func(s *scene, leader, f *Server) { s.flap(func() { s.Reset(f, leader) }) },
		"crash loop": func(s *scene, _, f *Server) { s.flap(f.powerCycle) },
	}
	for name, trouble := range troubles {
		t.Run(name, func(t *testing.T) {
			play(t, Options{Voters: 3}, func(s *scene) {
				leader, good, bad := s.settleThree()
				stop := s.keepWriting(moment, s.connect(leader), s.connect(good))
				count := func() int64 { return leader.Status().Zab.Elections + good.Status().Zab.Elections }
				before, dropped := count(), false
				stopLooking := s.every(time.Millisecond, func() { dropped = dropped || leader.Status().Zab.SyncedFollowers == 1 })
				trouble(s, leader, bad)
				stopLooking()
				s.Heal()
				s.Run(spell)
				longest := stop()
				s.require(dropped, "the follower was never in trouble")
				s.require(s.settle() == leader && count() == before, "there was an election")
				s.require(longest < moment, "a write took %v", longest)
			})
		})
	}
}

// flap calls the function `fault` 30 times, at short random intervals.
func (s *scene) flap(fault func()) {
	for range 30 {
		fault()
		s.Run(s.between(0, 5*moment))
	}
}

func TestSyncOnADeposedLeaderIsNotAnsweredWithOldState(t *testing.T) {
	for _, onFollower := range []bool{false, true} {
		t.Run(fmt.Sprint("through a follower: ", onFollower), func(t *testing.T) {
			play(t, Options{Voters: 5}, func(s *scene) {
				old := s.settle()
				loyal := s.others(old)[0]
				majority, home := s.others(old, loyal), old
				if onFollower {
					home = loyal
				}
				reader, writer := s.connect(home), s.connect(majority[0])
				s.create(writer, "/a")
				s.settle()
				// The majority sees its connections reset at once. The old leader notices nothing
				// until its timeout for silent peers (the silence limit) has passed.
				s.Isolate(old, loyal)
				for _, v := range majority {
					s.Reset(v, old)
					s.Reset(v, loyal)
				}
				s.awaitAnswer(writer.Write(Set("/a", []byte("new"), -1)))
				s.require(string(s.awaitAnswer(reader.Get("/a", false)).Data) == "/a", "the old leader's lease ended too soon for this story")

				sync, read := reader.Sync(), reader.Get("/a", false)
				s.require(!s.Until(time.Second, sync.Done), "the sync ended with no quorum")
				s.Heal()
				s.require(string(s.awaitAnswer(read).Data) == "new", "it read %q", read.Data)
			})
		})
	}
}

func TestWritesThatWaitForTheirTurnSurviveAnElection(t *testing.T) {
	oneAtATime := func(_ *config.Config, l *replica.Limits) { l.Clients.Slice = 1 }
	play(t, Options{Voters: 3, Configure: oneAtATime}, func(s *scene) {
		leader, a, _ := s.settleThree()
		clients := []*Client{s.connect(a), s.connect(a), s.connect(a)}
		s.settle()
		leader.Pause()
		var calls []*Call
		for i, c := range clients {
			path := fmt.Sprint("/", i)
			calls = append(calls, c.Write(persistent(path)), c.Write(Set(path, nil, 0)), c.Sync(), c.List(false), c.Write(Set(path, nil, 1)))
		}
		for _, call := range calls {
			s.require(s.awaitAnswer(call).Code == wire.OK, "%v gave %d", call, call.Code)
		}
		for _, c := range clients {
			s.require(c.Disconnects == 0, "a client was disconnected")
		}
	})
}
