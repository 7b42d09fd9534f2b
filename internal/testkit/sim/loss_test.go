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

// wantNoService checks that none of the running servers serves, for longer than any timeout.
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
		s.require(string(s.answer(reader.Get("/a", false)).Data) == "/a", "the write is gone")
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

// churn keeps up multis, and sessions that come and go with their ephemerals.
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
		leader, late, _ := s.trio()
		late.wipe()
		stop := s.churn(leader)
		s.Run(300 * time.Millisecond)
		s.Delay(leader, late, 20*time.Millisecond)
		s.opts.Configure = nil // so that its only snapshot is the leader's
		late.Start()
		s.await("the SNAP begins", func() bool { return late.Status().Zab.Snaps == 1 })
		began := s.Tip()
		s.await("it serves", late.serving)
		s.require(s.Tip() > began, "nothing was written during the SNAP")
		stop()
		s.require(s.wantExactSnapshots(late) == 1, "it has snapshots of its own")
		late.restart()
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
		old.restart()
		s.require(old.has("/lost"), "its log had no tail")
		s.create(s.connect(s.succeed(old)), "/kept")
		s.Run(time.Second)
		s.wantExactSnapshots(old)

		s.Heal()
		s.wantOnAll("/lost", false)
		s.require(old.Status().Zab.Truncs == 1 && old.Status().Zab.Snaps == 0, "it got %+v", old.Status().Zab.Stats)
		old.restart()
		s.require(!old.has("/lost") && old.has("/kept"), "its files differ from its tree")
	})
}

// loseWitness has a write acknowledged by the leader and one follower, which then
// comes to harm. It checks that nothing is served until the leader is back.
func (s *scene) loseWitness(harm func(*Server)) (witness *Server) {
	s.t.Helper()
	leader, ignorant, witness := s.trio()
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
	witness.restart()
	s.wantNoService()

	leader.Start()
	s.wantOnAll("/a", true)
	s.require(witness.Status().Zab.Snaps == 1 && !witness.Status().Lost, "it was not repaired")
	// It votes again.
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
