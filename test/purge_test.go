package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// withSnapshots starts a standalone server, and writes until it has n snapshots or more.
func withSnapshots(t *testing.T, n int) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	servers, s := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(1), Settings: map[string]string{"snapCount": "10"}})
	c := harness.Connect(t, s)
	c.OK(create("/kept", ""))
	harness.Eventually(t, "there are enough snapshots", func() bool {
		for range 10 {
			c.OK(set("/kept", "x"))
		}
		return len(s.Files("snapshot.*")) >= n
	})
	return servers, s
}

func TestPurgeCommandKeepsWhatItIsToldTo(t *testing.T) {
	t.Parallel()
	servers, s := withSnapshots(t, 6)
	harness.Check(t, s.Stop())
	purge := func(code int, want string, flags ...string) string {
		t.Helper()
		return harness.Zooid(t, servers, append([]string{"purge", s.ConfigFile()}, flags...), code, want)
	}
	before := len(s.Files("*"))
	var plan struct {
		DryRun            bool
		Removed, Retained []string
		Bytes             int64
	}
	harness.Check(t, json.Unmarshal([]byte(purge(0, "", "--dry-run", "--json")), &plan))
	purge(2, "--retain must be", "--retain=0")
	if !plan.DryRun || len(plan.Removed) < 3 || len(plan.Retained) != 3 || plan.Bytes == 0 || len(s.Files("*")) != before {
		t.Fatalf("the dry run gave %+v, and left %v", plan, s.Files("*"))
	}

	pending := filepath.Join(s.DataDir(), "version-2", "zooid-install-0.snapshot.1")
	harness.Check(t, os.WriteFile(pending, nil, 0o600))
	purge(1, "replacing the history")
	harness.Check(t, os.Remove(pending))

	purge(0, fmt.Sprintf("removed %d files of %d bytes", len(plan.Removed), plan.Bytes))
	purge(0, `"removed":[]`, "--json")
	purge(0, "snapshots kept: 1", "--retain=1")
	if left := s.Files("snapshot.*"); len(left) != 1 {
		t.Errorf("it left %v", left)
	}
	harness.Check(t, s.Start())
	harness.AwaitLeader(t, servers)
	harness.Connect(t, s).OK(get("/kept"))

	harness.Check(t, s.Configure(map[string]string{"dataDir": filepath.Join(t.TempDir(), "unmounted")}))
	purge(3, "check dataDir")
}

func TestPurgeCommandIsSafeBesideWrites(t *testing.T) {
	t.Parallel()
	servers, s := withSnapshots(t, 3)
	load := startPressure(t, servers.Servers, 1)
	for range 5 {
		load.awaitProgress()
		harness.Zooid(t, servers, []string{"purge", "--retain=1", s.ConfigFile()}, 0, "snapshots kept: 1")
	}
	load.stop()
	harness.Connect(t, s).OK(create("/last", ""))
	s.Kill()
	harness.Check(t, s.Start())
	harness.AwaitLeader(t, servers)
	harness.Connect(t, s).OK(get("/kept"), get("/last"))
}

func TestServerPurgesBeforeItHasStarted(t *testing.T) {
	t.Parallel()
	servers, s := withSnapshots(t, 6)
	harness.Check(t, s.Stop())
	earlier := len(s.Log())
	harness.Check(t, s.Configure(map[string]string{"autopurge.purgeInterval": "1"}))
	harness.Check(t, s.Start())
	harness.AwaitLeader(t, servers)
	harness.Check(t, s.Stop())
	if opening, _, _ := strings.Cut(s.Log()[earlier:], "msg=started"); !strings.Contains(opening, "purged old snapshots") {
		t.Errorf("it began with:\n%s", opening)
	}
}
