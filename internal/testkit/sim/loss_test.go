package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// wantNoService waits until no server is serving, and checks that none starts to serve in the
// next ten seconds, which is longer than any timeout between servers.
func (s *scene) wantNoService() {
	s.t.Helper()
	anyServes := func() bool { return slices.ContainsFunc(s.Servers, (*Server).serving) }
	s.await("service ends", func() bool { return !anyServes() })
	s.require(!s.Until(10*time.Second, anyServes), "a server serves")
}

func TestWriteOnThreeOfFiveSurvivesTheirDeath(t *testing.T) {
	play(t, Options{Voters: 5}, func(s *scene) {
		leader := s.settle()
		c, ignorant := s.connect(leader), s.others(leader)[2:]
		s.settle()
		s.Isolate(ignorant...)
		s.Run(2 * SilenceLimit)
		s.create(c, "/a")
		holders := s.others(ignorant...)
		for _, v := range holders {
			v.PowerCut()
		}
		s.Heal()
		s.wantNoService()
		reader := s.NewClient(ignorant[0], patience)
		s.require(!s.Until(time.Second, reader.Connected), "a minority took a client")
		s.require(!ignorant[0].has("/a") && !ignorant[1].has("/a"), "the other two had the write")

		holders[0].Start()
		s.await("the reader connects", reader.Connected)
		s.require(string(s.awaitAnswer(reader.Get("/a", false)).Data) == "/a", "the write is gone")
		s.wantOnAll("/a", true)
	})
}

func TestTxnsOfASyncAreInTheNextLeadersDiff(t *testing.T) {
	play(t, Options{Voters: 5}, func(s *scene) {
		leader := s.settle()
		c, rest := s.connect(leader), s.others(leader)
		late, heir := rest[0], rest[3]
		s.Run(moment)
		late.Kill()
		heir.Kill()
		s.create(c, "/missed")
		heir.Start()
		s.settle()
		s.create(c, "/later")
		s.settle()
		leader.Kill()
		s.require(s.settle() == heir && heir.Status().Zab.Diffs == 1, "the server that took a DIFF does not lead")
		late.Start()
		s.wantOnAll("/missed", true)
		s.require(late.Status().Zab.Diffs == 1 && late.Status().Zab.Snaps == 0, "it got %+v", late.Status().Zab.Stats)
	})
}

// churn connects two clients to the given server, and keeps them busy until the returned
// function is called. One client sends multis. The other keeps creating an ephemeral node and
// closing its session.
func (s *scene) churn(home *Server) (stop func()) {
	writer, visitor := s.connect(home), s.connect(home)
	s.create(writer, "/a")
	s.create(writer, "/b")
	multis := s.keepCalling(3*time.Millisecond, func() *Call {
		data := fmt.Append(nil, s.Now())
		return writer.Write(Set("/a", data, -1), Set("/b", data, -1))
	})
	visits := s.keepCalling(20*time.Millisecond, func() *Call {
		visitor.Write(Create("/e", nil, wire.Ephemeral))
		return visitor.CloseSession()
	})
	return func() {
		multis()
		visits()
	}
}

func TestSnapTakenUnderLoadIsExact(t *testing.T) {
	play(t, Options{Voters: 3, Configure: snapshotEvery(40)}, func(s *scene) {
		leader, late, _ := s.settleThree()
		late.wipe()
		stop := s.churn(leader)
		s.Run(300 * time.Millisecond)
		s.Delay(leader, late, 20*time.Millisecond)
		// Start the wiped server without the frequent snapshots, so that its only
		// snapshot is the one that the leader sends.
		s.opts.Configure = nil
		late.Start()
		s.await("the SNAP begins", func() bool { return late.Status().Zab.Snaps == 1 })
		began := s.Tip()
		s.await("it serves", late.serving)
		s.require(s.Tip() > began, "nothing was written during the SNAP")
		stop()
		s.require(s.wantExactSnapshots(late) == 1, "it has snapshots of its own")
		late.powerCycle()
		s.settle()
	})
}

func TestSnapshotHoldsWholeMultisAndSessionChanges(t *testing.T) {
	play(t, Options{Voters: 3, Configure: snapshotEvery(2)}, func(s *scene) {
		stop := s.churn(s.settle())
		s.Run(time.Second)
		stop()
		s.require(len(s.sessions) > 10, "only %d sessions came", len(s.sessions))
		for _, v := range s.Servers {
			s.require(s.wantExactSnapshots(v) > 10, "s%d took few snapshots", v.ID)
		}
	})
}

func TestUncommittedTailIsNeverSnapshottedAndIsTruncated(t *testing.T) {
	play(t, Options{Voters: 3, Configure: snapshotEvery(1)}, func(s *scene) {
		old := s.settle()
		c := s.connect(old)
		s.Isolate(old)
		c.Write(persistent("/lost"))
		s.Run(SilenceLimit / 2)
		old.powerCycle()
		s.require(old.has("/lost"), "its log had no tail")
		s.create(s.connect(s.awaitSuccessor(old)), "/kept")
		s.Run(time.Second)
		s.wantExactSnapshots(old)

		s.Heal()
		s.wantOnAll("/lost", false)
		s.require(old.Status().Zab.Truncs == 1 && old.Status().Zab.Snaps == 0, "it got %+v", old.Status().Zab.Stats)
		old.powerCycle()
		s.require(!old.has("/lost") && old.has("/kept"), "its files differ from its tree")
	})
}

// loseWitness commits a write on two of three servers: the leader and one follower, called the
// witness. It stops both, damages the witness with the function `harm`, and starts the witness
// and the follower that missed the write. Those two must not serve until the leader is back.
// The witness must then be repaired.
func (s *scene) loseWitness(harm func(*Server)) (witness *Server) {
	s.t.Helper()
	leader, ignorant, witness := s.settleThree()
	c := s.connect(leader)
	s.create(c, "/before")
	s.settle()
	ignorant.Kill()
	s.create(c, "/a")
	leader.PowerCut()
	witness.Kill()
	harm(witness)
	ignorant.Start()
	witness.Start()
	s.require(witness.Status().Lost, "it trusts its data, or does not start: %v", witness.Failure)
	s.wantNoService()
	witness.powerCycle()
	s.wantNoService()

	leader.Start()
	s.wantOnAll("/a", true)
	s.require(witness.Status().Zab.Snaps == 1 && !witness.Status().Lost, "it was not repaired")
	// The repaired witness must count as a voter again: the followers can elect a leader by
	// themselves.
	leader.Kill()
	s.create(s.connect(witness), "/after")
	return witness
}

func TestWipedVoterKeepsOutOfVotesUntilItIsSynced(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		s.loseWitness(func(v *Server) {
			v.wipe()
			s.opts.Configure = func(cfg *config.Config, _ *replica.Limits) { cfg.AutoCreateDB = false }
		})
	})
}
