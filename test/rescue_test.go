package test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

// wantCommand runs zooid, and demands an exit code and each of texts in the output.
func wantCommand(t *testing.T, c *cluster.Cluster, args []string, code int, texts ...string) string {
	t.Helper()
	out, got := c.Zooid(args...)
	if got != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(out, text) }) {
		t.Fatalf("zooid %q: want exit code %d and %q, got %d and:\n%s", args, code, texts, got, out)
	}
	return out
}

// dataFiles returns the contents of a server's files, by name.
func dataFiles(t *testing.T, s *cluster.Server) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.DataDir(), "version-2", "*"))
	check(t, err)
	files := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		check(t, err)
		files[filepath.Base(path)] = string(data)
	}
	return files
}

func TestRescueOfADamagedStandaloneServer(t *testing.T) {
	t.Parallel()
	servers, s := ensemble(t, 1)
	rescue := []string{"rescue", s.ConfigFile()}
	c := connect(t, s)
	c.ok(create("/kept", "1"), createEphemeral("/lock"), create("/damaged", "a byte of this rots"), create("/beyond", "3"))
	wantCommand(t, servers, append(rescue, "--yes"), 1, "must be stopped first")
	s.Kill()
	rotten := bytes.Replace([]byte(dataFiles(t, s)["log.1"]), []byte("rots"), []byte("rats"), 1)
	check(t, os.WriteFile(filepath.Join(s.DataDir(), "version-2", "log.1"), rotten, 0o644))
	before := dataFiles(t, s)

	wantCommand(t, servers, []string{"serve", s.ConfigFile()}, 3, "log.1, at offset", "zooid rescue "+s.ConfigFile())
	wantCommand(t, servers, rescue, 0, "up to zxid 0x3", "txns up to 0x5", "1 sessions, with their 1 ephemeral", "--yes")
	wantCommand(t, servers, append(rescue, "--yes", "--epoch=-4"), 3, "the epoch must be above 0")
	if !maps.Equal(before, dataFiles(t, s)) {
		t.Fatal("the files changed without --yes")
	}

	wantCommand(t, servers, append(rescue, "--yes"), 0, "Done")
	after := dataFiles(t, s)
	for name, content := range before {
		kept := "zooid-kept-1." + name
		if name == "zooid-reserve" { // It holds no history, so it stays in place.
			kept = name
		}
		if after[kept] != content {
			t.Errorf("%s was not kept", name)
		}
	}
	check(t, s.Start())
	awaitLeader(t, servers)
	wantExpired(t, s, c)
	fresh := connect(t, s)
	if fresh.ok(create("/new", "")); !fresh.has("/kept") || fresh.has("/lock") || fresh.has("/beyond") {
		t.Error("the tree is not the one before the damage, less its ephemerals")
	}
}

func TestRescueOfAnEnsembleThatLostItsMajority(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	survivor, stale := servers.VotersBut(leader)[0], servers.VotersBut(leader)[1]
	c := connect(t, survivor)
	for i := range 10 {
		c.ok(create(fmt.Sprint("/kept", i), ""))
	}
	check(t, survivor.Stop())
	late := connect(t, leader)
	late.ok(create("/lost", ""))
	leader.Kill()
	stale.Kill()
	check(t, os.RemoveAll(filepath.Join(leader.DataDir(), "version-2")))

	wantCommand(t, servers, []string{"rescue", leader.ConfigFile()}, 3, "version-2")
	wantCommand(t, servers, []string{"rescue", "--yes", survivor.ConfigFile()}, 0, "that other servers acknowledged", "Start this one first")
	// One comes back empty, and then one with a longer log after all.
	for _, s := range []*cluster.Server{survivor, leader, stale} {
		if check(t, s.Start()); s != survivor {
			awaitLeader(t, servers)
		}
	}
	wantExpired(t, stale, late)
	if fresh := connect(t, stale); !fresh.has("/kept9") || fresh.has("/lost") {
		t.Error("the survivor's data is not the truth")
	}
	wantOneTree(t, servers.Servers)
}
