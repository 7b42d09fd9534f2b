//go:build interop

package backup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestApacheServesABackupAndARestore(t *testing.T) {
	t.Parallel()
	e, leader := start(t, cluster.Zooid.Times(3), nil)
	old := login(t, leader)
	populate(old)
	all, want, file := dump(old, "/", true), dump(old, "/", false), e.backup(leader)
	at := old.OK(rawclient.Sync()).Zxid
	seen := old.OK(create("/later", "")).Zxid
	e.restoreAll([]cluster.Kind{cluster.Zooid, cluster.Apache, cluster.Apache}, file)
	for _, s := range e.Servers {
		wantRestored(t, s, want, old, seen)
	}
	e.wipe()

	alone, s := start(t, cluster.Zooid.Times(1), nil)
	wantRestored(t, alone.restoreAll(cluster.Apache.Times(1), file), want, old, seen)

	alone.wipe()
	harness.Check(t, os.Mkdir(filepath.Join(s.DataDir(), "version-2"), 0o700))
	harness.Check(t, os.Rename(file, filepath.Join(s.DataDir(), "version-2", fmt.Sprintf("snapshot.%x", at))))
	harness.Check(t, s.Start())
	wantTree(login(t, alone.Leader()), all, true)
}

func TestApachesDirectoryIsSearchedAndRewound(t *testing.T) {
	t.Parallel()
	e, s := start(t, cluster.Apache.Times(1), func(_ *cluster.Server, all map[string]string) {
		all["snapCount"], all["closeSessionTxn.enabled"] = "400", "false"
	}, "-Dznode.container.checkIntervalMs=100")
	wantDeletionsExplained(t, e, s)

	// Each multi sets two znodes to the same value. A snapshot reads the two at different
	// times, so a fuzzy snapshot can hold half of a multi.
	c := login(t, s)
	c.OK(create("/p", ""), create("/p/a", ""), create("/p/z", ""))
	var multis []rawclient.Request
	for i := range 1500 {
		value := fmt.Append(nil, i)
		multis = append(multis, rawclient.Multi(rawclient.SetData("/p/a", value, -1), rawclient.SetData("/p/z", value, -1)))
	}
	first := c.OK(multis...).Zxid - int64(len(multis)-1)
	s.Kill()
	snapshots, err := filepath.Glob(filepath.Join(s.DataDir(), "version-2", "snapshot.*"))
	harness.Check(t, err)
	if len(snapshots) < 3 {
		t.Fatalf("Apache wrote only %v", snapshots)
	}
	for _, snapshot := range slices.Sorted(slices.Values(snapshots))[1:] {
		var z int64
		_, err := fmt.Sscanf(filepath.Ext(snapshot), ".%x", &z)
		harness.Check(t, err)
		e.run(0, args("restore", s.DataDir(), "--export", "/p", "--to-zxid", fmt.Sprintf("%#x", z)),
			fmt.Sprintf(`"/a","data":"%d".*\n.*"/z","data":"%[1]d"`, z-first))
	}
	e.run(0, args("inspect", "size", s.DataDir()), `150\d +\d+  /p\n`)
}
