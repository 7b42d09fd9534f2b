//go:build ecosystem

package applications

import (
	"slices"
	"sync"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

// An application says how to run the programs in one directory of testdata.
type application struct {
	name    string
	members int
	// registries are the znodes under which each live member of the application keeps an
	// ephemeral znode.
	registries []string
	// roles are the application's roles, such as "master". One member holds a role at a
	// time, and another member must take it over when that member dies.
	roles []string
	// The field `own` lists the scenarios that only this application has.
	own []scenario
	// jvmFlags are the flags that the application's own start scripts pass on Java 17.
	jvmFlags []string
	// The field `light` is true if the application is quick enough to be tested under -short
	// too.
	light bool
}

func applications() []application {
	return []application{{
		name: "hadoop", members: 2, light: true,
		registries: []string{"/election"},
		roles:      []string{"active"},
	}, {
		name: "helix", members: 2, light: true,
		registries: []string{"/helix/LIVEINSTANCES"},
		roles:      []string{"controller", "master"},
	}, {
		name: "bookkeeper", members: 3, light: true,
		registries: []string{"/ledgers/available"},
		roles:      []string{"bookie"},
		own:        []scenario{{"killed writer", killLedgerWriter}},
		jvmFlags:   opens("java.io", "java.nio", "sun.nio.ch"),
	}, {
		name: "kafka", members: 2,
		registries: []string{"/", "/brokers/ids"},
		roles:      []string{"controller", "partition-leader"},
	}, {
		name: "solr", members: 2,
		registries: []string{"/live_nodes", "/overseer_elect"},
		roles:      []string{"overseer", "shard-leader"},
	}, {
		name: "hbase", members: 4,
		registries: []string{"/hbase", "/hbase/backup-masters", "/hbase/rs"},
		roles:      []string{"master", "region-server"},
		jvmFlags:   opens("java.io", "java.lang", "java.lang.reflect", "java.nio", "jdk.internal.misc", "jdk.internal.ref", "sun.nio.ch"),
	}}
}

func TestApplications(t *testing.T) {
	var fetches []func() (string, error)
	apps := slices.DeleteFunc(applications(), func(app application) bool { return testing.Short() && !app.light })
	for _, app := range apps {
		fetches = append(fetches, sync.OnceValues(app.jars))
	}
	if testing.Short() {
		// Fetch the jars of the later applications in the background, while the first
		// application's test waits for sessions to expire.
		var ahead sync.WaitGroup
		defer ahead.Wait()
		ahead.Go(func() {
			for _, fetch := range fetches {
				_, _ = fetch() // The application's own subtest reports the error.
			}
		})
	}
	for i, app := range apps {
		t.Run(app.name, func(t *testing.T) {
			jars, err := fetches[i]()
			harness.Check(t, err)
			run(t, app, compile(t, app, jars))
		})
	}
}

func opens(packages ...string) (flags []string) {
	for _, name := range packages {
		flags = append(flags, "--add-opens=java.base/"+name+"=ALL-UNNAMED")
	}
	return flags
}

// killLedgerWriter kills BookKeeper's client while it writes. The next client must
// recover and close each ledger that the killed client left open.
func killLedgerWriter(t *testing.T, d *deployment) {
	var abandoned []string
	d.underLoad(t, func(*load) {
		abandoned = d.must(t, "open-ledgers")
		d.client.Kill()
		d.launch(t, d.client)
	})
	if len(abandoned) == 0 {
		t.Fatal("the writer had no open ledger")
	}
	d.wantAllRecords(t)
	for _, ledger := range d.must(t, "open-ledgers") {
		if slices.Contains(abandoned, ledger) {
			t.Errorf("ledger %s of the killed writer is still open", ledger)
		}
	}
}
