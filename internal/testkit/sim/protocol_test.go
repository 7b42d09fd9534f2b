package sim

import (
	"bytes"
	"testing"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// The scenarios in this file cover code that a server never runs while its peers are healthy
// zooid servers.

const (
	revalidate int32 = 6
	syncReply  int32 = 7
	inform     int32 = 8
)

// wantHangUp checks that the real server closes the connection l at once, before any of its
// timeouts could expire.
func (a *script) wantHangUp(l *scriptConn) {
	a.t.Helper()
	a.require(a.Until(SilenceLimit/2, func() bool { return l.closed }), "it does not hang up")
}

func TestFollowerHangsUpOnALeaderThatBreaksTheProtocol(t *testing.T) {
	inSync := map[string]func(a *script){
		"no opening":             func(a *script) { a.send(upToDate, -1, nil) },
		"TRUNC beyond its end":   func(a *script) { a.send(trunc, a.last()+5, nil) },
		"SNAP of a later epoch":  func(a *script) { a.send(snap, txn.MakeZxid(9, 1), nil) },
		"malformed SNAP":         func(a *script) { a.send(snap, a.last(), nil); a.Send(bytes.Repeat([]byte{0xff}, 64)) },
		"NEWLEADER of an epoch":  func(a *script) { a.sendDiff(a.last()); a.send(newLeader, txn.MakeZxid(9, 0), nil) },
		"UPTODATE too early":     func(a *script) { a.sendDiff(a.last()); a.send(upToDate, -1, nil) },
		"malformed txn":          func(a *script) { a.sendDiff(a.last()); a.send(proposal, a.last()+1, []byte("x")) },
		"malformed INFORM":       func(a *script) { a.sendDiff(a.last()); a.send(inform, a.last()+1, []byte("x")) },
		"COMMIT of no proposal":  func(a *script) { a.sendDiff(a.last()); a.send(commit, a.last()+1, nil) },
		"unasked sync reply":     func(a *script) { a.sendDiff(a.last()); a.send(syncReply, 0, nil) },
		"unasked session answer": func(a *script) { a.sendDiff(a.last()); a.send(revalidate, -1, make([]byte, 9)) },
	}
	for name, misbehave := range inSync {
		t.Run(name, func(t *testing.T) {
			playLeader(t, func(a *script, f *Server) {
				had := a.establish()
				a.lead(3)
				misbehave(a)
				a.wantHangUp(a.scriptConn)
				a.wantOnDisk(f, had)
			})
		})
	}
}

func TestLeaderHangsUpOnALearnerThatBreaksTheProtocol(t *testing.T) {
	synced := func(a *script) {
		a.follow(a.Tip())
		a.expect(diff)
		a.send(ack, a.expect(newLeader), nil)
	}
	for name, misbehave := range map[string]func(a *script){
		"no introduction": func(a *script) { a.scriptConn = a.dial(zab.QuorumPort); a.send(ping, 0, nil) },
		"endless greeting": func(a *script) {
			a.scriptConn = a.dial(zab.QuorumPort)
			a.Send(append(wire.AppendInt(make([]byte, 12), int32(1<<20)), make([]byte, 8<<10)...))
		},
		"ACK before its promise": func(a *script) { a.introduce(1); a.send(ack, 1, nil) },
		"short promise":          func(a *script) { a.introduce(1); a.send(ackEpoch, 1, nil) },
		"ACK of no proposal":     func(a *script) { synced(a); a.send(ack, a.Tip()+5, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, Options{Voters: 3}, func(s *scene) {
				s.create(s.connect(s.settle()), "/a")
				s.makeLeader(s.Servers[1])
				leader := s.Servers[1]
				a := s.impersonate(s.Servers[2], leader)
				misbehave(a)
				a.wantHangUp(a.scriptConn)
				s.require(leader.serving(), "it has stopped serving")
			})
		})
	}
}

func TestElectionPortHangsUpOnNonsense(t *testing.T) {
	for name, message := range map[string][]byte{
		"its own id":    wire.AppendLong(nil, int64(1)),
		"unknown state": wire.AppendBuf(wire.AppendLong(nil, int64(3)), bytes.Repeat([]byte{1}, 44)),
	} {
		t.Run(name, func(t *testing.T) {
			playLeader(t, func(a *script, _ *Server) {
				l := a.dial(zab.ElectionPort)
				l.Send(bytes.Clone(message))
				a.wantHangUp(l)
			})
		})
	}
}

func TestPartOfADiffNeverPassesForTheHistoryOfAWipedMember(t *testing.T) {
	for name, harm := range map[string]func(*Server){
		"wiped":                (*Server).wipe,
		"left its epoch files": func(v *Server) { v.shutDown(); v.remove("snapshot."); v.remove("zooid-progress") },
	} {
		t.Run(name, func(t *testing.T) {
			playLeader(t, func(a *script, f *Server) {
				harm(f)
				f.Start()
				third := a.impersonate(a.Servers[1], f)
				last := a.extend(1, 3)
				lead := func(epoch int64) {
					third.round = a.round
					third.vote(a.id, max(last, txn.MakeZxid(epoch, 0)), epoch, func() bool { return len(third.ballots.in) > 0 })
					a.require(a.lead(epoch) == 0, "it claims to have txns")
				}
				lead(2)
				a.send(diff, last, nil)
				a.send(proposal, txn.MakeZxid(1, 1), a.history[0])
				a.Run(moment)
				a.wantOnDisk(f, 0)

				lead(3)
				open := a.extend(1, 1)
				a.send(diff, last, nil)
				a.offer(0, last)
				a.sendNewLeader(func() {})
				a.wantOnDisk(f, open)
			})
		})
	}
}

func TestLogThatLostItsEndIsFoundByTheDigestWithoutAProgressFile(t *testing.T) {
	for path, damaged := range map[string]bool{"/plain": true, "/grüße": false} {
		t.Run(path[1:], func(t *testing.T) {
			play(t, Options{Voters: 3}, func(s *scene) {
				_, _, v, _ := s.missWrites()
				v.powerCycle()
				s.quiesce()
				s.create(s.connect(v), path)
				s.quiesce()
				v.shutDown()
				v.remove("zooid-progress")
				v.cutEnd(v.files("log.")[0], 700)
				s.stopChecking()
				v.Start()
				s.require(v.Status().Damaged == damaged, "it says: %s", v.whyNotReady())
			})
		})
	}
}

func TestMemberWithoutEpochFilesTakesThemFromItsLog(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		_, v, _, missed := s.missWrites()
		for _, name := range []string{"acceptedEpoch", "currentEpoch", "zooid-progress"} {
			v.remove(name)
		}
		s.Isolate(v)
		v.Start()
		s.await("it has its epoch files", func() bool { return s.currentEpoch(v) == 1 && len(v.files("acceptedEpoch")) == 1 })
		s.Heal()
		s.wantOnAll(missed, true)
	})
}

func TestCandidateCountsNoLearnerThatItCannotCheck(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, v, witness, missed := s.missWrites()
		leader.Kill()
		witness.Kill()
		v.restoreAlone(rescueEpoch)
		v.remove("zooid-progress")
		s.forgedWinners = map[int64]int64{v.ID: witness.ID, witness.ID: witness.ID}
		v.Start()
		witness.Start()
		s.Run(SilenceLimit)
		s.forgedWinners = nil
		v.Kill()
		leader.Start()
		s.wantServedWithout(v, missed)
		s.require(leader.epoch() < rescueEpoch, "the stranger has raised the epoch to %d", leader.epoch())
	})
}

func TestLearnerThatReadsNothingIsDroppedAtItsBacklog(t *testing.T) {
	const size = 8 << 10
	play(t, Options{Voters: 3, Configure: func(cfg *config.Config, l *replica.Limits) {
		cfg.MaxBuffer, cfg.MaxBufferExtra, l.Backlog = size+200, 1024, 4*size
	}}, func(s *scene) {
		leader, deaf, _ := s.settleThree()
		c, began := s.connect(leader), s.Now()
		s.create(c, "/a")
		deaf.Pause()
		for leader.Status().Zab.Learners == 2 {
			s.awaitAnswer(c.Write(Set("/a", make([]byte, size), -1)))
		}
		s.require(s.Now()-began < SilenceLimit/2, "it was dropped only for its silence")
	})
}

func TestRestoreOfARunningServerSurvivesAPowerCut(t *testing.T) {
	play(t, Options{Voters: 1}, func(s *scene) {
		v := s.settle()
		s.create(s.connect(v), "/a")
		s.stopChecking()
		var start txn.Zxid
		p := v.process
		p.turn(func() { p.replica.Restore(tree.New(tree.Options{}), 0, func(z txn.Zxid) { start = z }) })
		s.await("it is restored", func() bool { return start != 0 })
		s.wantOnDisk(v, start)
		s.require(!v.has("/a") && len(v.files("zooid-kept-")) > 0, "it has the old tree, or has not kept its files")
	})
}
