package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// slowDisk is a DiskTime that is far longer than the network's latency, but well within every
// timeout.
const slowDisk = 100 * time.Millisecond

// wantOnDisk cuts v's power and starts v again. It checks that the history on v's disk ends at
// the zxid z.
func (s *scene) wantOnDisk(v *Server, z txn.Zxid) {
	s.t.Helper()
	v.powerCycle()
	s.require(v.Tree().Zxid() == z, "s%d has up to %v on its disk, not %v", v.ID, v.Tree().Zxid(), z)
}

// cutPowerAt cuts v's power just before its nth file operation from now, unless the function
// `done` returns true first. It reports whether the power was cut.
func (s *scene) cutPowerAt(v *Server, n int, done func() bool) (wasCut bool) {
	s.t.Helper()
	v.AtFileOp(n, func() error { v.PowerCut(); return nil })
	s.await("the power is cut, or it is done", func() bool { return !v.Running() || done() })
	v.FS.SetFault(nil)
	return !v.Running()
}

func TestNewLeaderIsAcknowledgedOnlyWithTheDiffOnDisk(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		f.DiskTime = slowDisk
		last := a.extend(1, 3)
		a.sendDiff(a.lead(2))
		a.sendNewLeader(func() {})
		a.require(f.Status().Zab.Diffs == 1, "it took no DIFF")
		a.wantOnDisk(f, last)
	})
}

func TestEpochNeverReachesTheDiskBeforeItsHistory(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		var short, adopted int
		for n, cut := 0, true; cut; n++ {
			epoch := a.epoch + 2
			last := a.extend(epoch-1, 3)
			a.sendDiff(a.lead(epoch))
			a.send(newLeader, a.epochStart(), nil)
			cut = a.cutPowerAt(f, n, func() bool { return len(a.in) > 0 })
			f.powerCycle()
			switch whole := f.Tree().Zxid() == last; {
			case a.currentEpoch(f) == epoch:
				a.require(whole, "a cut at operation %d left the epoch without its history", n)
				adopted++
			case !whole:
				short++
			}
		}
		a.require(short > 0 && adopted > 0, "%d cuts came before the history, and %d after the epoch", short, adopted)
	})
}

func TestAckOfAProposalNeverOvertakesTheAckOfNewLeader(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		committed := a.establish()
		open := a.extend(2, 2)
		a.lead(2)
		f.DiskTime = slowDisk
		a.send(diff, committed, nil)
		a.offer(committed, 0)
		a.sendNewLeader(func() {
			a.extend(2, 1)
			a.offer(open, 0)
		})
		for z := a.epochStart() + 1; z <= a.last(); z++ {
			a.require(a.expect(ack) == z, "the ACK of %v is out of order", z)
		}
	})
}

func TestLeaderDoesNotMistakeAnotherAckForTheAckOfNewLeader(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader := s.Servers[0]
		s.create(s.connect(leader), "/a")
		s.Clients[0].Vanish()
		s.settle()
		last := s.Tip()
		s.Servers[1].Kill()
		a := s.impersonate(s.Servers[2], leader)
		s.await("it has no leader", func() bool { return !leader.serving() })
		a.vote(leader.ID, last, last.Epoch(), func() bool { return a.ballots.in != nil })
		a.follow(last - 1)
		a.expect(diff)
		a.send(ack, a.expect(proposal), nil)
		a.expect(newLeader)
		s.Run(slowDisk)
		s.require(!leader.serving() && !a.closed, "after the early ACK, it serves or has resigned")
		a.send(ack, a.epochStart(), nil)
		// Apache may acknowledge NEWLEADER before the DIFF is durable. So the leader
		// proposes a txn of its own, whose ACK would prove that the DIFF is on disk.
		a.expect(proposal)
		a.expect(upToDate)
	})
}

func TestProposalBeforeNewLeaderWaitsForItsCommit(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		committed := a.establish()
		a.lead(2)
		open := a.extend(2, 1)
		a.send(diff, committed, nil)
		a.offer(committed, 0)
		a.finishSync()
		a.awaitAck(open)
		a.require(!f.has(nodeOf(open)), "it applied an open proposal")
		a.send(commit, open, nil)
		a.await("it applies the proposal", func() bool { return f.has(nodeOf(open)) })
		a.require(f.serving() && !a.closed, "it failed on the COMMIT")
	})
}

func TestLogIsDrainedBeforeTheVote(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		committed := a.establish()
		a.Run(moment)
		f.DiskTime, a.ballots.in = slowDisk, nil
		last := a.extend(2, 3)
		a.offer(committed, 0)
		a.scriptConn.Close()
		closed := a.Now()
		a.require(a.peersVote() == last, "its vote leaves out txns that it was logging")
		a.require(a.Now()-closed >= slowDisk, "it voted before its disk could have finished")
		a.wantOnDisk(f, last)
	})
}

func TestUnappliedTailIsReportedAndThenAppliedOrTruncated(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		a.establish()
		kept := a.broadcast(1)
		dropped, before := a.broadcast(1), f.Tree()
		a.require(a.lead(3) == dropped && !f.has(nodeOf(kept)), "it did not report the end of an unapplied tail")
		a.send(trunc, kept, nil)
		a.finishSync()
		a.require(f.Status().Zab.Truncs == 1 && f.Tree() == before, "it took no TRUNC, or loaded its tree again")
		a.require(f.has(nodeOf(kept)) && !f.has(nodeOf(dropped)), "its tree differs from its log")
		a.wantOnDisk(f, kept)
	})
}

func TestBrokenDiffAdvancesOnlyByTheTxnsThatCame(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		had := a.establish()
		came := a.extend(2, 1)
		a.lead(3)
		a.send(diff, came+5, nil)
		a.offer(had, came)
		a.extend(2, 5)
		reported := a.lead(4)
		a.require(f.Status().Zab.Diffs == 2 && reported == came, "it reports %v, and was sent up to %v", reported, came)
		a.sendDiff(reported)
		a.finishSync()
		a.require(f.has(nodeOf(came+1)), "the next DIFF skipped a txn")
	})
}

func TestBrokenSnapOrTruncReportsOnlyWhatIsDurable(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		a.establish()
		had := a.broadcast(2)
		a.extend(2, 3)
		a.lead(3)
		a.sendSnapshot()
		reported := a.lead(4)
		a.require(f.Status().Zab.Snaps == 1 && reported == had, "after a SNAP that it never stored, it reports %v", reported)

		f.DiskTime = slowDisk
		a.send(trunc, had-1, nil)
		reported = a.lead(5)
		a.require(f.Status().Zab.Truncs == 1 && reported == had-1, "after a TRUNC, it reports %v", reported)
		a.wantOnDisk(f, reported)
	})
}

func TestDiffWithAHoleIsRefused(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		had := a.establish()
		last := a.extend(1, 3)
		a.lead(3)
		a.sendDiff(had + 1)
		a.await("it hangs up", func() bool { return a.closed })
		reported := a.lead(3)
		a.require(reported == 0 && f.Tree().Zxid() == had, "it reports %v, which would bring the same DIFF", reported)
		a.sendSnapshot()
		a.finishSync()
		a.require(f.has(nodeOf(had+1)), "the hole is still there")
		a.wantOnDisk(f, last)
	})
}

func TestTxnsOfTheLeadersOwnEpochAreNeverTruncated(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		a.establish()
		committed := a.broadcast(1)
		a.send(commit, committed, nil)
		acked := a.broadcast(2)
		rejoin := func() {
			a.lead(2)
			a.send(trunc, committed, nil)
			a.Run(slowDisk)
		}
		rejoin()
		a.require(f.Status().Zab.Truncs == 1, "it got no TRUNC")
		a.wantOnDisk(f, acked)

		rejoin()
		a.offer(committed, 0)
		a.sendNewLeader(func() { a.send(upToDate, -1, nil) })
		a.awaitAck(acked)
		a.require(!f.serving(), "it serves txns that have not committed")
		a.send(commit, acked-1, nil)
		a.send(commit, acked, nil)
		a.await("it serves", f.serving)
		a.wantOnDisk(f, acked)
	})
}

func TestOldFilesStayUntilASnapAndItsTxnsAreDurable(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		had := a.establish()
		var old, replaced int
		for n, cut := 0, true; cut; n++ {
			label := a.extend(a.epoch, 1)
			a.lead(a.epoch + 1)
			a.sendSnapshot()
			last := a.extend(a.epoch-1, 2)
			a.offer(label, last)
			a.send(newLeader, a.epochStart(), nil)
			cut = a.cutPowerAt(f, n, func() bool { return len(a.in) > 0 })
			f.powerCycle()
			if z := f.Tree().Zxid(); z == had {
				old++
			} else {
				a.require(z == last, "a cut at operation %d left %v: neither %v nor %v", n, z, had, last)
				had, replaced = last, replaced+1
			}
		}
		a.require(old > 0 && replaced > 1, "%d cuts left the old history, and %d the new", old, replaced)
	})
}

func TestAcksOfAFollowerThatReconnectsAreForgotten(t *testing.T) {
	play(t, Options{Voters: 5}, func(s *scene) {
		leader := s.settle()
		c, rest := s.connect(leader), s.others(leader)
		s.settle()
		rest[0].Kill()
		a := s.impersonate(rest[1], leader)
		a.follow(s.Tip())
		a.expect(diff)
		a.send(ack, a.expect(newLeader), nil)
		a.expect(upToDate)

		// A quorum needs the leader and two followers. The ACK of the follower `a`, which the
		// test plays, and that of the follower with the faster disk are enough. If the leader
		// forgets the ACK of `a`, the write has to wait for the follower with the slower disk.
		rest[2].DiskTime, rest[3].DiskTime = slowDisk, 3*slowDisk
		for _, reconnects := range []bool{false, true} {
			call := c.Write(persistent("/a"))
			a.send(ack, a.expect(proposal), nil)
			if reconnects {
				s.Run(slowDisk / 10)
				a.follow(s.Tip())
			}
			took := s.awaitAnswer(call).ended - call.sent
			s.require(took >= 3*slowDisk == reconnects, "the write took %v; it had reconnected: %v", took, reconnects)
		}
		s.require(s.Leader() == leader, "the leader changed")
	})
}

// When Apache 3.9 cannot decode a write, it proposes an error txn without a new zxid. The txn
// repeats the previous zxid, or has the zxid with which the epoch starts.
func TestProposalWithNoZxidOfItsOwnIsPassedOver(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		undecodable := func(z txn.Zxid) {
			x := txn.Txn{Header: txn.Header{Zxid: z, Type: wire.OpError}, Changes: []txn.Change{{Type: wire.OpError, Code: wire.MarshallingError}}}
			a.send(proposal, z, x.Append(nil))
			a.send(commit, z, nil)
		}
		a.extend(1, 2)
		a.sendDiff(a.lead(2))
		undecodable(a.last())
		a.finishSync()
		undecodable(a.epochStart())
		undecodable(a.broadcast(1))
		a.wantOnDisk(f, a.broadcast(1))
	})
}

func TestFollowerStopsAtAMembershipThatItCannotRead(t *testing.T) {
	const text = "server.1=s1:2888:3888\nserver.9=s9:2888:3888:witness\nversion=200000001"
	for name, send := range map[string]func(a *script){
		"in a proposal": func(a *script) {
			a.establish()
			x := txn.Txn{Header: txn.Header{Zxid: a.epochStart() + 1, Type: wire.OpReconfig}, Changes: []txn.Change{
				{Type: wire.OpReconfig, Path: []byte("/zookeeper/config"), Data: []byte(text), Version: -1},
			}}
			payload := x.Append(nil)
			a.appended(a.last(), payload)
			a.send(proposal, x.Zxid, payload)
		},
		"in NEWLEADER": func(a *script) {
			a.sendDiff(a.lead(2))
			a.send(newLeader, a.epochStart(), []byte(text))
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, Options{Voters: 3, Reconfig: true}, func(s *scene) {
				a := s.scriptLeader()
				send(a)
				s.await("it stops", func() bool { return !a.peer.Running() })
				s.require(strings.Contains(a.peer.Failure.Error(), "server.9"), "it ended with: %v", a.peer.Failure)
				a.peer.Failure = nil
			})
		})
	}
}
