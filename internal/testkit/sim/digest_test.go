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

// diverge changes a node in one server's tree, with no txn.
func (s *scene) diverge(v *Server, path string) {
	s.settle()
	v.Excuse(true)
	v.Tree().Apply(&txn.Txn{
		Header:  txn.Header{Zxid: s.Tip(), Type: wire.OpSetData},
		Changes: []txn.Change{{Type: wire.OpSetData, Path: []byte(path), Data: []byte("wrong"), Version: 1}},
	}, nil)
}

func (s *Server) isWrong(path string) bool {
	return string(s.Tree().Data(s.Tree().Lookup([]byte(path)))) == "wrong"
}

// divergeOnDisk makes a server's newest snapshot wrong, as Apache may leave one, and leaves it dead.
func (s *scene) divergeOnDisk(v *Server, path string) {
	s.t.Helper()
	s.diverge(v, path)
	// The view reads the tree of a dead process, which lasts until the next start.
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

func (s *scene) wantResynced(v *Server, path string) {
	s.t.Helper()
	s.await("it is found out", func() bool { return v.Status().Lost })
	s.require(!v.serving(), "it serves a tree that it knows to be wrong")
	s.await("it serves again", v.serving)
	s.require(!v.isWrong(path) && v.Status().Zab.Snaps == 1, "it got %+v", v.Status().Zab.Stats)
	v.Excuse(false)
	v.restart()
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

// If it forgot, it could lead, and give its tree to enough others to make it a quorum's.
func TestDivergedServerStillDistrustsItsTreeAfterARestart(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		empty, leader, v := s.Servers[0], s.Servers[1], s.Servers[2]
		s.crown(leader)
		s.create(s.connect(leader), "/a")
		s.divergeOnDisk(v, "/a")
		v.Start()
		s.await("it is found out", func() bool { return v.Status().Lost })
		leader.Kill()
		empty.wipe()
		s.Run(moment) // for its disk
		v.restart()
		s.require(v.isWrong("/a"), "it was repaired before the restart")
		empty.Start()
		s.wantNoService()
		leader.Start()
		s.wantResynced(v, "/a")
	})
}

func TestMismatchWithAnApacheLeaderOnlyRaisesTheAlarm(t *testing.T) {
	play(t, Options{Voters: 3, Plain: []int64{3}}, func(s *scene) {
		apache, v := s.Servers[2], s.Servers[0]
		s.crown(apache)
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

func TestMemberWithAnotherTreeMakesNoQuorum(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, wrong, absent := s.trio()
		c := s.connect(leader)
		s.create(c, "/a")
		s.rest()
		absent.Kill()
		s.diverge(wrong, "/a")
		s.Run(2 * SilenceLimit)
		tip := s.Tip()
		read, write := c.Get("/a", false), c.Write(persistent("/b"))
		s.Run(time.Second)
		s.require(!read.Answered && !write.Answered && s.Tip() == tip, "two different trees made a quorum")
		s.require(strings.Contains(leader.unready(), "has another tree"), "the leader says: %s", leader.unready())
		absent.Start()
		s.await("the wrong tree is replaced", func() bool { return wrong.serving() && !wrong.isWrong("/a") })
	})
}

func TestFirstDigestAfterASyncFromApacheFindsAWrongTree(t *testing.T) {
	play(t, Options{Voters: 3, Plain: []int64{1}}, func(s *scene) {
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
