//go:build ecosystem

package applications

import (
	"slices"
	"testing"
)

// An application says how to run the programs in one directory of testdata.
type application struct {
	name    string
	members int
	// registries are the nodes under which the members keep ephemerals while they live.
	registries []string
	// roles are what one member holds at a time, and another must take over.
	roles []string
	// own are the scenarios that only this application has.
	own []scenario
	// jvmFlags are those that the application's own scripts pass on Java 17.
	jvmFlags []string
	// light applications also run with -short.
	light bool
}

func TestHadoopElector(t *testing.T) {
	run(t, application{
		name: "hadoop", members: 2, light: true,
		registries: []string{"/election"},
		roles:      []string{"active"},
	})
}

func TestHelix(t *testing.T) {
	run(t, application{
		name: "helix", members: 2, light: true,
		registries: []string{"/helix/LIVEINSTANCES"},
		roles:      []string{"controller", "master"},
	})
}

func TestBookKeeper(t *testing.T) {
	run(t, application{
		name: "bookkeeper", members: 3, light: true,
		registries: []string{"/ledgers/available"},
		roles:      []string{"bookie"},
		own:        []scenario{{"killed writer", killLedgerWriter}},
		jvmFlags:   opens("java.io", "java.nio", "sun.nio.ch"),
	})
}

func TestKafka(t *testing.T) {
	run(t, application{
		name: "kafka", members: 2,
		registries: []string{"/", "/brokers/ids"},
		roles:      []string{"controller", "partition-leader"},
	})
}

func TestSolrCloud(t *testing.T) {
	run(t, application{
		name: "solr", members: 2,
		registries: []string{"/live_nodes", "/overseer_elect"},
		roles:      []string{"overseer", "shard-leader"},
	})
}

func TestHBase(t *testing.T) {
	run(t, application{
		name: "hbase", members: 4,
		registries: []string{"/hbase", "/hbase/backup-masters", "/hbase/rs"},
		roles:      []string{"master", "region-server"},
		jvmFlags:   opens("java.io", "java.lang", "java.lang.reflect", "java.nio", "jdk.internal.misc", "jdk.internal.ref", "sun.nio.ch"),
	})
}

func opens(packages ...string) (flags []string) {
	for _, name := range packages {
		flags = append(flags, "--add-opens=java.base/"+name+"=ALL-UNNAMED")
	}
	return flags
}

// killLedgerWriter kills BookKeeper's client as it writes. The next client must
// recover and close each ledger that it left open.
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
