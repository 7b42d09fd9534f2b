package sim

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/store"
)

// diverge sets a node's data to the text "wrong". It changes only v's tree in memory, and logs
// no txn.
func (s *scene) diverge(v *Server, path string) {
	s.settle()
	v.AllowWrongTree(true)
	v.Tree().Apply(&txn.Txn{
		Header:  txn.Header{Zxid: s.Tip(), Type: wire.OpSetData},
		Changes: []txn.Change{{Type: wire.OpSetData, Path: []byte(path), Data: []byte("wrong"), Version: 1}},
	}, nil)
}

func (s *Server) isWrong(path string) bool {
	return string(s.Tree().Data(s.Tree().Lookup([]byte(path)))) == "wrong"
}

// divergeOnDisk kills v, and gives it a snapshot in which one node has the wrong data. Apache
// can leave such a snapshot behind.
func (s *scene) divergeOnDisk(v *Server, path string) {
	s.t.Helper()
	s.diverge(v, path)
	// This frozen view of the tree can still be read after the kill, because the tree of a dead
	// process is freed only at the server's next start.
	view := v.Tree().Freeze()
	defer view.Release()
	v.Kill()
	files, err := store.Open(store.Options{FS: v.FS, DataDir: DataDir})
	must(s.t, err)
	must(s.t, errors.Join(files.Install(view.Zxid(), view.Digest(), func(w io.Writer) error {
		body, _ := view.Next(nil)
		_, err := w.Write(body)
		return err
	}), files.Close()))
}

// wantResynced checks that v notices its wrong tree, stops serving, and is repaired by a SNAP,
// both in memory and on disk.
func (s *scene) wantResynced(v *Server, path string) {
	s.t.Helper()
	s.await("it is found out", func() bool { return v.Status().Lost })
	s.require(!v.serving(), "it serves a tree that it knows to be wrong")
	s.await("it serves again", v.serving)
	s.require(!v.isWrong(path) && v.Status().Zab.Snaps == 1, "it got %+v", v.Status().Zab.Stats)
	v.AllowWrongTree(false)
	v.powerCycle()
	s.require(!v.Status().Lost && !v.isWrong(path), "its files were not repaired")
	s.settle()
}

func TestServerWhoseTreeDiffersFromAQuorumsResyncs(t *testing.T) {
	eachRole(t, nil, func(s *scene, v *Server) {
		leader := s.Leader()
		s.create(s.connect(leader), "/a")
		s.diverge(v, "/a")
		s.require(s.Until(SilenceLimit, func() bool { return !v.serving() }), "it goes on serving")
		s.wantResynced(v, "/a")
		s.require(s.Leader() == leader == (v != leader), "s%d leads", s.Leader().ID)
	})
}

func TestWrongTreeOnDiskIsFoundAfterARestart(t *testing.T) {
	eachRole(t, nil, func(s *scene, v *Server) {
		s.create(s.connect(v), "/a")
		s.divergeOnDisk(v, "/a")
		v.Start()
		s.require(v.isWrong("/a"), "its files are right")
		s.wantResynced(v, "/a")
	})
}

// If a restart made the server trust its wrong tree again, the server could become leader and
// copy that tree to a quorum.
func TestDivergedServerStillDistrustsItsTreeAfterARestart(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		empty, leader, v := s.Servers[0], s.Servers[1], s.Servers[2]
		s.makeLeader(leader)
		s.create(s.connect(leader), "/a")
		s.divergeOnDisk(v, "/a")
		v.Start()
		s.await("it is found out", func() bool { return v.Status().Lost })
		leader.Kill()
		empty.wipe()
		s.Run(moment) // Give v time to write the file that marks its data as wrong.
		v.powerCycle()
		s.require(v.isWrong("/a"), "it was repaired before the restart")
		empty.Start()
		s.wantNoService()
		leader.Start()
		s.wantResynced(v, "/a")
	})
}

func TestMismatchWithAnApacheLeaderOnlyRaisesTheAlarm(t *testing.T) {
	play(t, Options{Voters: 3, AsApache: []int64{3}}, func(s *scene) {
		apache, v := s.Servers[2], s.Servers[0]
		s.makeLeader(apache)
		c := s.connect(v)
		s.create(c, "/a")
		s.diverge(v, "/a")
		before := v.Status()
		s.create(c, "/b")
		s.Run(time.Second)
		now := v.Status()
		s.require(before.History.DigestMismatches == 0 && now.History.DigestMismatches > 0, "there was no alarm")
		s.require(v.serving() && now.Zab.Stats == before.Zab.Stats && c.Disconnects == 0, "it stopped serving")
	})
}

func TestMemberWithAWrongTreeCompletesNoQuorum(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, wrong, absent := s.settleThree()
		c := s.connect(leader)
		s.create(c, "/a")
		s.quiesce()
		absent.Kill()
		s.diverge(wrong, "/a")
		s.Run(2 * SilenceLimit)
		tip := s.Tip()
		read, write := c.Get("/a", false), c.Write(persistent("/b"))
		s.Run(time.Second)
		s.require(!read.Answered && !write.Answered && s.Tip() == tip, "two different trees made a quorum")
		s.require(strings.Contains(leader.whyNotReady(), "has another tree"), "the leader says: %s", leader.whyNotReady())
		absent.Start()
		s.await("the wrong tree is replaced", func() bool { return wrong.serving() && !wrong.isWrong("/a") })
	})
}

func TestFirstDigestAfterASyncFromApacheFindsAWrongTree(t *testing.T) {
	play(t, Options{Voters: 3, AsApache: []int64{1}}, func(s *scene) {
		v, c := s.Servers[0], s.connect(s.settle())
		s.create(c, "/a")
		s.divergeOnDisk(v, "/a")
		v.Start()
		s.await("it serves", v.serving)
		c.Write(persistent("/b"))
		s.await("the wrong tree is replaced", func() bool { return v.serving() && !v.isWrong("/a") })
		s.require(len(v.files("zooid-kept-")) > 0, "its files are gone")
	})
}
