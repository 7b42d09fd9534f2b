package test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// dataFiles returns the contents of a server's files, by name.
func dataFiles(t *testing.T, s *cluster.Server) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.DataDir(), "version-2", "*"))
	harness.Check(t, err)
	files := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		harness.Check(t, err)
		files[filepath.Base(path)] = string(data)
	}
	return files
}

func TestRescueOfADamagedStandaloneServer(t *testing.T) {
	t.Parallel()
	servers, s := ensemble(t, 1)
	rescue := []string{"rescue", s.ConfigFile()}
	c := harness.Connect(t, s)
	c.OK(create("/kept", "1"), createEphemeral("/lock"), create("/damaged", "a byte of this rots"), create("/beyond", "3"))
	harness.Zooid(t, servers, append(rescue, "--yes"), 1, "must be stopped first")
	s.Kill()
	damaged := bytes.Replace([]byte(dataFiles(t, s)["log.1"]), []byte("rots"), []byte("rats"), 1)
	harness.Check(t, os.WriteFile(filepath.Join(s.DataDir(), "version-2", "log.1"), damaged, 0o644))
	before := dataFiles(t, s)

	harness.Zooid(t, servers, []string{"serve", s.ConfigFile()}, 3, "log.1, at offset", "zooid rescue "+s.ConfigFile())
	harness.Zooid(t, servers, rescue, 0, "up to zxid 0x3", "txns up to 0x5", "1 sessions, with their 1 ephemeral", "--yes")
	harness.Zooid(t, servers, append(rescue, "--yes", "--epoch=-4"), 3, "the epoch must be above 0")
	if !maps.Equal(before, dataFiles(t, s)) {
		t.Fatal("the files changed without --yes")
	}

	harness.Zooid(t, servers, append(rescue, "--yes"), 0, "Done")
	after := dataFiles(t, s)
	for name, content := range before {
		kept := "zooid-kept-1." + name
		// These are no part of the history, so rescue leaves them in place.
		if name == "zooid-reserve" || name == "zooid-sessions" {
			kept = name
		}
		if after[kept] != content {
			t.Errorf("%s was not kept", name)
		}
	}
	harness.Check(t, s.Start())
	harness.AwaitLeader(t, servers)
	wantExpired(t, s, c)
	fresh := harness.Connect(t, s)
	fresh.OK(create("/new", ""))
	if !fresh.Has("/kept") || fresh.Has("/lock") || fresh.Has("/beyond") {
		t.Error("the tree is not the one before the damage, less its ephemerals")
	}
}

func TestRescueOfAnEnsembleThatLostItsMajority(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	survivor, stale := servers.VotersBut(leader)[0], servers.VotersBut(leader)[1]
	c := harness.Connect(t, survivor)
	for i := range 10 {
		c.OK(create(fmt.Sprint("/kept", i), ""))
	}
	harness.Check(t, survivor.Stop())
	late := harness.Connect(t, leader)
	late.OK(create("/lost", ""))
	leader.Kill()
	stale.Kill()
	harness.Wipe(t, leader)

	harness.Zooid(t, servers, []string{"rescue", leader.ConfigFile()}, 3, "version-2")
	harness.Zooid(t, servers, []string{"rescue", "--yes", survivor.ConfigFile()}, 0, "that other servers acknowledged", "Start this one first")
	// Start the rescued server, then the wiped server, and last the server whose log is
	// longer than the rescued one.
	for _, s := range []*cluster.Server{survivor, leader, stale} {
		harness.Check(t, s.Start())
		if s != survivor {
			harness.AwaitLeader(t, servers)
		}
	}
	wantExpired(t, stale, late)
	if fresh := harness.Connect(t, stale); !fresh.Has("/kept9") || fresh.Has("/lost") {
		t.Error("the ensemble did not adopt the survivor's data")
	}
	wantOneTree(t, servers.Servers)
}
