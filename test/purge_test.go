package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

// withSnapshots starts a standalone server, and writes until it has n snapshots or more.
func withSnapshots(t *testing.T, n int) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	servers, s := start(t, cluster.Options{Voters: cluster.Zooid.Times(1), Settings: map[string]string{"snapCount": "10"}})
	c := connect(t, s)
	c.ok(create("/kept", ""))
	eventually(t, "there are enough snapshots", func() bool {
		for range 10 {
			c.ok(set("/kept", "x"))
		}
		return len(historyFiles(t, s, "snapshot.*")) >= n
	})
	return servers, s
}

func TestPurgeCommandKeepsWhatItIsToldTo(t *testing.T) {
	t.Parallel()
	servers, s := withSnapshots(t, 6)
	check(t, s.Stop())
	purge := func(code int, want string, flags ...string) string {
		t.Helper()
		return wantCommand(t, servers, append([]string{"purge", s.ConfigFile()}, flags...), code, want)
	}
	before := len(historyFiles(t, s, "*"))
	var plan struct {
		DryRun            bool
		Removed, Retained []string
		Bytes             int64
	}
	check(t, json.Unmarshal([]byte(purge(0, "", "--dry-run", "--json")), &plan))
	purge(2, "--retain must be", "--retain=0")
	if !plan.DryRun || len(plan.Removed) < 3 || len(plan.Retained) != 3 || plan.Bytes == 0 || len(historyFiles(t, s, "*")) != before {
		t.Fatalf("the dry run gave %+v, and left %v", plan, historyFiles(t, s, "*"))
	}

	pending := filepath.Join(s.DataDir(), "version-2", "zooid-install-0.snapshot.1")
	check(t, os.WriteFile(pending, nil, 0o600))
	purge(1, "replacing the history")
	check(t, os.Remove(pending))

	purge(0, fmt.Sprintf("removed %d files of %d bytes", len(plan.Removed), plan.Bytes))
	purge(0, `"removed":[]`, "--json")
	purge(0, "snapshots kept: 1", "--retain=1")
	if left := historyFiles(t, s, "snapshot.*"); len(left) != 1 {
		t.Errorf("it left %v", left)
	}
	check(t, s.Start())
	awaitLeader(t, servers)
	connect(t, s).ok(get("/kept"))

	check(t, s.Configure(map[string]string{"dataDir": filepath.Join(t.TempDir(), "unmounted")}))
	purge(3, "check dataDir")
}

func TestPurgeCommandIsSafeBesideWrites(t *testing.T) {
	t.Parallel()
	servers, s := withSnapshots(t, 3)
	load := startPressure(t, servers.Servers, 1)
	for range 5 {
		load.awaitProgress()
		wantCommand(t, servers, []string{"purge", "--retain=1", s.ConfigFile()}, 0, "snapshots kept: 1")
	}
	load.stop()
	connect(t, s).ok(create("/last", ""))
	s.Kill()
	check(t, s.Start())
	awaitLeader(t, servers)
	connect(t, s).ok(get("/kept"), get("/last"))
}

func TestServerPurgesBeforeItHasStarted(t *testing.T) {
	t.Parallel()
	servers, s := withSnapshots(t, 6)
	check(t, s.Stop())
	earlier := len(s.Log())
	check(t, s.Configure(map[string]string{"autopurge.purgeInterval": "1"}))
	check(t, s.Start())
	awaitLeader(t, servers)
	check(t, s.Stop())
	if opening, _, _ := strings.Cut(s.Log()[earlier:], "msg=started"); !strings.Contains(opening, "purged old snapshots") {
		t.Errorf("it began with:\n%s", opening)
	}
}
