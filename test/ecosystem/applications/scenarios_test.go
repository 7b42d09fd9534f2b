//go:build ecosystem

package applications

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// A scenario disturbs a running application or its ensemble. When the scenario ends, all their
// processes are running.
type scenario struct {
	name    string
	disturb func(*testing.T, *deployment)
}

// run deploys the application once on zooid and once on Apache, and runs the scenarios
// on each. A failure on both is the fault of the test or of the application, and not of
// zooid.
func run(t *testing.T, app application, classPath string) {
	kinds := []cluster.Kind{cluster.Zooid, cluster.Apache}
	if testing.Short() {
		kinds = kinds[:1]
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			d := deploy(t, app, classPath, kind)
			d.wantWorking(t)
			for _, s := range scenarios(app, kind) {
				passed := t.Run(s.name, func(t *testing.T) {
					s.disturb(t, d)
					d.wantWorking(t)
				})
				if !passed {
					return // Each scenario starts from the state that the previous one left.
				}
			}
			d.wantOneTree(t)
		})
	}
}

func scenarios(app application, first cluster.Kind) []scenario {
	all := []scenario{{"killed ZooKeeper leader", killLeader}}
	for _, role := range app.roles {
		all = append(all, scenario{"killed " + role, killHolderOf(role)})
	}
	all = append(all, app.own...)
	if first == cluster.Apache {
		all = append(all, scenario{"move to zooid", moveTo(cluster.Zooid)}, scenario{"move back to Apache", moveTo(cluster.Apache)})
	}
	return all
}

// killLeader kills the ensemble's leader under load. Before it restarts that server, it has the
// application create a new dataset (a topic, a table or the like) on the two remaining servers.
func killLeader(t *testing.T, d *deployment) {
	wantNoDisruption(t, d, func() {
		leader := d.leader(t)
		d.underLoad(t, func(*load) {
			leader.Kill()
			d.leader(t)
		})
		d.wantWorking(t)
		harness.Check(t, leader.Start())
		d.leader(t)
	})
}

// moveTo returns a scenario that restarts every server as the given kind, first the
// followers and then the leader, as docs/migrating.md describes.
func moveTo(kind cluster.Kind) func(*testing.T, *deployment) {
	return func(t *testing.T, d *deployment) {
		wantNoDisruption(t, d, func() {
			d.underLoad(t, func(l *load) {
				leader := d.leader(t)
				for _, s := range append(d.ensemble.VotersBut(leader), leader) {
					harness.Check(t, s.Stop())
					harness.Check(t, s.StartAs(kind))
					d.leader(t)
					l.awaitProgress(t)
				}
			})
		})
	}
}

// wantNoDisruption calls the function `change`, which acts on the ensemble, and checks that no
// member of the application loses its session or its role.
func wantNoDisruption(t *testing.T, d *deployment, change func()) {
	dataset := d.newest().name
	holders := func() (members []*cluster.Program) {
		for _, role := range d.app.roles {
			members = append(members, d.holder(t, role, dataset, nil))
		}
		return members
	}
	registered, held := d.registrations(t), holders()
	change()
	if !testing.Short() {
		d.outlastASession(t)
	}
	if now := d.registrations(t); !maps.Equal(now, registered) {
		t.Fatalf("the members' ephemerals and sessions were\n%v, and are\n%v", registered, now)
	}
	if now := holders(); !slices.Equal(now, held) {
		t.Fatalf("the roles %v went from %v to %v", d.app.roles, held, now)
	}
}

// killHolderOf returns a scenario that kills the member with the given role, so that the member
// cannot close its session. The other members must serve every dataset (topic, table or the
// like) before the killed member is restarted.
func killHolderOf(role string) func(*testing.T, *deployment) {
	return func(t *testing.T, d *deployment) {
		dataset, registered := d.newest().name, d.registrations(t)
		victim := d.holder(t, role, dataset, nil)
		d.underLoad(t, func(*load) {
			victim.Kill()
			harness.Check(t, d.retry(t.Context(), func() error {
				if !registered.lostASession(d.registrations(t)) {
					return fmt.Errorf("no session has expired since %v was killed", victim)
				}
				return nil
			}))
			t.Logf("%v took over from %v", d.holder(t, role, dataset, victim), victim)
		})
		d.wantAllRecords(t)
		d.launch(t, victim)
	}
}

// wantWorking checks that the application works. It has the application create a new dataset,
// such as a topic or a table, which needs ZooKeeper. It then has the application write to and
// read every dataset.
func (d *deployment) wantWorking(t *testing.T) {
	t.Helper()
	d.awaitSettled(t)
	d.create(t)
	d.awaitSettled(t)
	for _, set := range d.datasets {
		harness.Check(t, d.write(t.Context(), set))
	}
	d.wantAllRecords(t)
}

// wantOneTree kills the application, and checks that all three servers have the same
// tree.
func (d *deployment) wantOneTree(t *testing.T) {
	harness.Check(t, d.crashes())
	for _, p := range d.programs() {
		p.Kill()
	}
	var tree cluster.Tree
	// Retry, because the trees differ if a session expires between the reads of two
	// servers.
	harness.Check(t, d.retry(t.Context(), func() (err error) {
		tree, err = cluster.OneTree(d.ensemble.Servers...)
		return err
	}))
	harness.Check(t, errors.Join(d.ensemble.Complaints(), d.ensemble.Alarms()))
	records := 0
	for _, set := range d.datasets {
		records += len(set.records)
	}
	t.Logf("%d records in %d datasets were read back, and the servers agree on %d nodes", records, len(d.datasets), len(tree))
}
