package sim

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// purgingHourly returns settings with an hourly purge and a snapshot every snapCount txns. If
// snapCount is 0, snapshots follow the default rule.
func purgingHourly(snapCount int) func(*config.Config, *replica.Limits) {
	return func(cfg *config.Config, _ *replica.Limits) { cfg.SnapCount, cfg.PurgeInterval = snapCount, time.Hour }
}

// growLog sets the data of one node n times, with 1 KiB each time. The log grows, but the tree
// does not.
func (s *scene) growLog(c *Client, n int) {
	s.t.Helper()
	s.awaitAnswer(c.Write(persistent("/overwritten")))
	for i := range n {
		code := s.awaitAnswer(c.Write(Set("/overwritten", fmt.Appendf(nil, "%1024d", i), -1))).Code
		s.require(code == wire.OK, "write %d gave %d", i, code)
		s.Run(10 * time.Millisecond)
	}
}

// fillDisk shrinks the server's disk to the space in use. Removing a file frees space again.
func (s *Server) fillDisk() { s.FS.SetCapacity(s.FS.Used()) }

// whyNotReady returns the reason why the server is not ready, or "" if it is ready.
func (s *Server) whyNotReady() string {
	if err := s.process.replica.Ready(); err != nil {
		return err.Error()
	}
	return ""
}

func (s *Server) reserved() int64 {
	size, _ := s.FS.Size(DataDir + "/version-2/zooid-reserve") // A missing file has the size 0.
	return size
}

func TestServersWithFullDisksPurgeBeforeTheyElect(t *testing.T) {
	for _, voters := range []int{1, 3} {
		t.Run(fmt.Sprint(voters, " voters"), func(t *testing.T) {
			var interval time.Duration
			play(t, Options{Voters: voters, Configure: func(cfg *config.Config, _ *replica.Limits) {
				cfg.SnapCount, cfg.PurgeInterval = 10, interval
			}}, func(s *scene) {
				s.growLog(s.connect(s.settle()), 100)
				interval = time.Hour
				defer func() { interval = 0 }()
				for _, v := range s.Servers {
					v.Kill()
					v.fillDisk()
				}
				for _, v := range s.Servers {
					v.Start()
					s.require(len(v.files("snapshot.")) == 3, "s%d started with %v", v.ID, v.files("snapshot."))
				}
				s.create(s.connect(s.settle()), "/after")
				s.wantOnAll("/overwritten", true)
			})
		})
	}
}

func TestBurstBetweenPurgesDoesNotFillTheDisk(t *testing.T) {
	for name, snapCount := range map[string]int{"many snapshots": 10, "no snapshot is due": 0} {
		t.Run(name, func(t *testing.T) {
			play(t, Options{Voters: 3, Configure: purgingHourly(snapCount)}, func(s *scene) {
				for _, v := range s.Servers {
					v.FS.SetCapacity(200 << 10)
				}
				s.growLog(s.connect(s.settle()), 600)
				for _, v := range s.Servers {
					s.require(len(v.files("snapshot.")) >= 3, "s%d retains only %v", v.ID, v.files("snapshot."))
					v.powerCycle()
				}
				s.wantOnAll("/overwritten", true)
			})
		})
	}
}

func TestWriteThatWaitsForRoomStartsAPurge(t *testing.T) {
	play(t, Options{Voters: 1, Configure: purgingHourly(10)}, func(s *scene) {
		v := s.settle()
		c := s.connect(v)
		s.growLog(c, 100)
		s.Run(time.Second)
		// Fail allocations as a disk quota would, while the file system still reports plenty of
		// free space.
		v.FS.SetFault(func(op, _ string) error {
			if op == "allocate" && len(v.files("snapshot.")) > 4 {
				return syscall.EDQUOT
			}
			return nil
		})
		call := c.Write(Create("/large", make([]byte, 8<<10), wire.Persistent))
		s.await("the write waits for room", func() bool { return v.Status().DiskFull })
		// This snapshot queues behind the write, and must not keep the purge from running.
		v.process.turn(func() { v.process.replica.Snapshot(func(txn.Zxid, error) {}) })
		s.require(s.awaitAnswer(call).Code == wire.OK, "the write failed")
	})
}

func TestServerWithNoLeaderPurgesWhenSpaceRunsLow(t *testing.T) {
	var interval time.Duration
	play(t, Options{Voters: 3, Configure: func(cfg *config.Config, _ *replica.Limits) {
		cfg.SnapCount, cfg.PurgeInterval = 10, interval
	}}, func(s *scene) {
		leader, a, b := s.settleThree()
		s.growLog(s.connect(leader), 100)
		interval = time.Hour
		defer func() { interval = 0 }()
		leader.Kill()
		b.Kill()
		a.Kill()
		a.FS.SetFault(func(op, name string) error {
			if op == "remove" && strings.Contains(name, "/snapshot.") {
				return ErrDisk
			}
			return nil
		})
		a.Start()
		s.require(a.Running(), "a purge that failed ended the start: %v", a.Failure)
		a.FS.SetFault(nil)
		a.fillDisk()
		s.await("it purges", func() bool { return len(a.files("snapshot.")) == 3 })
	})
}

func TestReserveLetsFullDisksElectAgainAndAgain(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		s.create(s.connect(s.settle()), "/before")
		// Let every server finish writing its log. A server that lost a txn in the power cut would
		// need space to log it again, and this test is only about the space for an election.
		s.Run(time.Second)
		whole := s.Servers[0].reserved()
		for range 3 {
			for _, v := range s.Servers {
				v.powerCycle()
				v.fillDisk()
			}
			s.wantOnAll("/before", true)
			s.Run(2 * time.Second)
		}
		for _, v := range s.Servers {
			v.FS.SetCapacity(0)
			s.await("the reserve is whole again", func() bool { return whole > 0 && v.reserved() == whole })
		}
	})
}

func TestReserveIsThereBeforeTheFirstElection(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		for _, v := range s.Servers {
			v.fillDisk()
		}
		s.settle()
	})
}

func TestServerWithAFullDiskIsNotReadyThoughItsLogHasRoom(t *testing.T) {
	for advice, configure := range map[string]func(*config.Config, *replica.Limits){
		"set autopurge.purgeInterval": nil,
		"zooid purge --retain 1":      purgingHourly(0),
	} {
		t.Run(advice, func(t *testing.T) {
			play(t, Options{Voters: 3, Configure: configure}, func(s *scene) {
				leader, a, _ := s.settleThree()
				c := s.connect(leader)
				s.quiesce()
				a.FS.SetFull(true)
				s.create(c, "/fits")
				s.await("it is not ready", func() bool { return strings.Contains(a.whyNotReady(), "the disk is full") })
				s.require(!a.Status().DiskFull, "the log did not hide it")
				s.require(strings.Contains(a.whyNotReady(), advice), "it says: %s", a.whyNotReady())
				s.require(configure == nil || !strings.Contains(a.whyNotReady(), "purgeInterval"), "it says: %s", a.whyNotReady())
				a.FS.SetFull(false)
				s.await("it is ready", func() bool { return a.whyNotReady() == "" })
			})
		})
	}
}

// A copy-on-write file system, such as ZFS, needs new space for every write. So a write can
// fail with ENOSPC even within the space that the log has preallocated.
func TestFailedWriteIntoClaimedSpacePauses(t *testing.T) {
	play(t, Options{Voters: 1}, func(s *scene) {
		v := s.settle()
		c := s.connect(v)
		s.create(c, "/before")
		v.FS.SetFault(func(op, _ string) error {
			if op == "write" {
				return syscall.ENOSPC
			}
			return nil
		})
		call := c.Write(persistent("/during"))
		s.Run(2 * time.Second)
		s.require(v.Running() && v.Status().DiskFull && !call.Done(), "it does not wait for room: %v", v.Failure)
		v.FS.SetFault(nil)
		s.awaitAnswer(call)
		v.powerCycle()
		s.wantOnAll("/before", true)
		s.wantOnAll("/during", true)
	})
}
