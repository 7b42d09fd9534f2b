//go:build interop

package accidents

import (
	"fmt"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// besideApache returns a serving ensemble of three. Server 1 is a zooid follower, and
// the other two servers are Apache.
func besideApache(t *testing.T) *ensemble {
	t.Helper()
	e := prepare(t, cluster.Options{
		Voters: []cluster.Kind{cluster.Zooid, cluster.Apache, cluster.Apache},
		// Shorten both limits. A zooid member waits for initLimit and syncLimit to pass
		// before it concludes that an Apache leader with a lower epoch is there to stay.
		Settings: map[string]string{"initLimit": "40", "syncLimit": "20"},
	})
	e.serve(e.Servers[1:]...)
	e.serve(e.Servers[0])
	return e
}

func TestFlippedBitInCurrentEpochBesideApache(t *testing.T) {
	t.Parallel()
	o := besideApache(t).stopAFollower()
	o.flipEpochBit(o.victim, "currentEpoch")
	o.wantVictimRefusedOrRepaired()
}

func TestForeignDirectoryStaysOutBesideApache(t *testing.T) {
	t.Parallel()
	o := besideApache(t).stopAFollower()
	dir, foreign := o.foreignData(o.leadersEpoch + 1)
	o.replaceData(o.victim, dir)
	o.wantVictimStaysOut(foreign)
}

func TestWipedMemberIsSyncedByAnApacheLeader(t *testing.T) {
	t.Parallel()
	o := besideApache(t).stopAFollower()
	harness.Wipe(o.T, o.victim)
	o.serve(o.victim)
	o.wantNothingLost(o.Servers...)
	o.wantNoElection(o.leads, o.leadersEpoch)
	harness.Check(t, o.Alarms())
}

func TestWipedMemberGivesALaggingApacheMemberNoQuorum(t *testing.T) {
	t.Parallel()
	e := besideApache(t)
	leader, wiped, lagging := e.roles()
	e.wantWipedMemberWaits(wiped, lagging, leader)
}

// Apache does not update zooid's progress file, which records how far the log has got. So the
// file is out of date when zooid runs on the directory again.
func TestDirectoryPassesToApacheAndBackWithNoFalseAlarm(t *testing.T) {
	t.Parallel()
	for _, n := range []int{1, 3} {
		t.Run(fmt.Sprint(n, " servers"), func(t *testing.T) {
			t.Parallel()
			opts := zooids(n)
			// With these settings Apache takes snapshots often, and the purge at each of its
			// starts removes logs that zooid wrote.
			opts.Settings = map[string]string{"snapCount": "50", "autopurge.purgeInterval": "1", "admin.enableServer": "false"}
			e := launch(t, opts)
			e.write(100)

			for _, kind := range []cluster.Kind{cluster.Apache, cluster.Apache, cluster.Zooid, cluster.Zooid} {
				e.stop(e.Servers...)
				for _, s := range e.Servers {
					harness.Check(t, s.StartAs(kind))
				}
				e.serve()
				before := e.Servers[0].NewestSnapshot()
				e.Eventually(fmt.Sprint(kind, " takes a snapshot"), func() bool {
					e.write(100)
					return e.Servers[0].NewestSnapshot() > before
				})
				e.wantNothingLost(e.Servers...)
				harness.Check(t, e.Alarms())
			}
			harness.Check(t, e.Complaints())
		})
	}
}
