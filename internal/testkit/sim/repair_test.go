package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/store"
)

// corruptFirst inverts a byte near the start of the server's first file of a kind, "log" or
// "snapshot". It returns the file's path.
func (s *Server) corruptFirst(kind string) string {
	path := s.files(kind + ".")[0]
	s.FS.Corrupt(path, 40)
	return path
}

func eachKindOfFile(t *testing.T, voters int, story func(s *scene, kind string)) {
	for _, kind := range []string{"log", "snapshot"} {
		t.Run(kind, func(t *testing.T) { play(t, Options{Voters: voters}, func(s *scene) { story(s, kind) }) })
	}
}

// wantKeptCopy checks that one of the files that v set aside during its repair (zooid-kept-*)
// is an exact copy of a damaged file, whose contents are given in `damaged`.
func (s *scene) wantKeptCopy(v *Server, damaged string) {
	s.t.Helper()
	kept := v.files("zooid-kept-")
	s.require(slices.ContainsFunc(kept, func(path string) bool { return s.contents(v, path) == damaged }), "it kept only %v", kept)
}

func TestDamagedMemberKeepsOutOfVotesIsRepairedAndKeepsTheEvidence(t *testing.T) {
	eachKindOfFile(t, 3, func(s *scene, kind string) {
		var damaged string
		v := s.loseWitness(func(v *Server) { damaged = s.contents(v, v.corruptFirst(kind)) })
		s.wantKeptCopy(v, damaged)
	})
}

func TestCrashDuringARepairNeverMakesAMemberLookHealthy(t *testing.T) {
	eachKindOfFile(t, 3, func(s *scene, kind string) {
		leader, v, _ := s.settleThree()
		c := s.connect(leader)
		var lost, whole, uncut int
		for n, cut := 0, true; cut || whole == uncut && uncut < 20; n++ {
			// The last repair finished before operation n, so the power was not cut. Step back and
			// try again. The test needs a power cut after the repair is durable but before the
			// server serves. Only a few operations lie in that window, and their position varies, so
			// a single pass can miss them.
			if !cut {
				n -= 3
			}
			s.settle()
			s.create(c, fmt.Sprint("/", lost+whole))
			s.settle()
			s.Run(moment)
			v.Kill()
			// Remove the copies of damaged files that earlier repairs set aside. They would add
			// file operations to each repair and shift the point of the power cut.
			for _, path := range v.files("zooid-kept-") {
				must(s.t, v.FS.Remove(path))
			}
			damaged, epoch := s.contents(v, v.corruptFirst(kind)), s.currentEpoch(v)
			v.Start()
			s.require(v.Status().Lost, "it missed the damage")
			cut = s.cutPowerAt(v, n, v.serving)
			if !cut {
				uncut++
			}
			v.powerCycle()
			s.require(s.currentEpoch(v) == epoch, "it lost its epoch")
			if v.Status().Lost {
				lost++
			} else {
				whole++
				s.require(v.Tree().Zxid() == s.Tip(), "a cut at operation %d left it trusting a short history", n)
			}
			s.settle()
			s.wantKeptCopy(v, damaged)
		}
		s.require(lost > 0 && whole > uncut, "%d cuts left it lost, and %d whole", lost, whole)
	})
}

func TestDamagedStandaloneServerRefusesToStart(t *testing.T) {
	eachKindOfFile(t, 1, func(s *scene, kind string) {
		v := s.settle()
		s.create(s.connect(v), "/a")
		v.Kill()
		path := v.corruptFirst(kind)
		damaged := s.contents(v, path)
		v.Start()
		_, isDamage := errors.AsType[*store.DamageError](v.Failure)
		s.require(isDamage && strings.Contains(v.Failure.Error(), path+", at offset "), "it started, or said: %v", v.Failure)
		s.require(s.contents(v, path) == damaged, "it changed the file")
	})
}

func TestFailedLogWriteOrSyncEndsTheProcess(t *testing.T) {
	for _, failing := range []string{"write", "sync"} {
		t.Run(failing, func(t *testing.T) {
			play(t, Options{Voters: 1}, func(s *scene) {
				v := s.settle()
				c := s.connect(v)
				s.create(c, "/a")
				v.FS.SetFault(func(op, _ string) error { return map[string]error{failing: ErrDisk}[op] })
				call := c.Write(persistent("/b"))
				s.await("the call ends", call.Done)
				s.require(call.Lost && !v.Running() && errors.Is(v.Failure, ErrDisk), "it went on: %v", v.Failure)

				// Every txn that the server serves after its next start must survive a power cut.
				v.Start()
				s.wantOnDisk(v, s.settle().Tree().Zxid())
				s.wantOnAll("/a", true)
			})
		})
	}
}

func TestFullDiskStopsAcknowledgementsLosesNothingAndResumes(t *testing.T) {
	cases := map[string]struct {
		voters    int
		leader    bool
		followers int
		stops     bool
	}{
		"standalone":     {voters: 1, leader: true, stops: true},
		"a follower":     {voters: 3, followers: 1},
		"the leader":     {voters: 3, leader: true},
		"both followers": {voters: 3, followers: 2, stops: true},
		"all":            {voters: 3, leader: true, followers: 2, stops: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			play(t, Options{Voters: tc.voters}, func(s *scene) {
				leader := s.settle()
				full := s.others(leader)[:tc.followers]
				if tc.leader {
					full = append(full, leader)
				}
				c := s.connect(append(s.others(full...), leader)[0])
				s.create(c, "/before")
				s.settle()
				s.Run(moment)
				for _, v := range full {
					v.FS.SetFull(true)
				}
				// This write is larger than the space that the log has preallocated, so it needs new
				// space on the disk.
				call := c.Write(Create("/large", make([]byte, 8<<10), wire.Persistent))
				s.Run(5 * time.Second)
				s.require(call.Answered != tc.stops, "the write was answered: %v", call.Answered)
				for _, v := range full {
					s.require(v.Status().DiskFull, "s%d is not waiting for room: %v", v.ID, v.Failure)
					v.FS.SetFull(false)
				}
				s.require(tc.stops || s.Leader() != nil && !slices.Contains(full, s.Leader()), "a server with a full disk leads")

				s.await("the write ends", call.Done)
				s.await("the client is connected", c.Connected)
				s.create(c, "/after")
				for _, v := range s.Servers {
					v.powerCycle()
				}
				for _, path := range []string{"/before", "/large", "/after"} {
					s.wantOnAll(path, true)
				}
			})
		})
	}
}

func TestPurgesStillRunBetweenBackToBackSnapshots(t *testing.T) {
	play(t, Options{Voters: 1, Configure: func(cfg *config.Config, _ *replica.Limits) {
		cfg.SnapCount, cfg.PurgeInterval = 1, 100*time.Millisecond
	}}, func(s *scene) {
		v := s.settle()
		stop := s.keepWriting(time.Millisecond, s.connect(v))
		s.Run(2 * time.Second)
		kept := len(v.files("snapshot."))
		stop()
		s.require(kept < 15, "%d snapshots were kept", kept)
	})
}
