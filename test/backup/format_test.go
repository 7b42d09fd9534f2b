package backup

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// readStored returns a file of testdata/v1, which zooid's first release wrote. Every
// later release must be able to open that data, so the files must never change. A new
// format gets a new directory beside v1.
func readStored(t *testing.T, name string) string {
	t.Helper()
	return harness.ReadFile(t, filepath.Join("testdata", "v1", name))
}

func TestDataOfFormatVersion1OpensWhole(t *testing.T) {
	t.Parallel()
	const dir, file = "testdata/v1/member", "testdata/v1/backup.snapshot"
	e, _ := start(t, cluster.Zooid.Times(3), nil, "-Dznode.container.checkIntervalMs=100")
	e.run(0, args("inspect", "verify", dir), `ok +epochs`, `ok +history`)
	e.run(0, args("inspect", "log", dir), "via multi", "via closeSession", "/box2  container", "/ttl2  ttl", "setACL", "refused")
	e.wipe()
	for _, s := range e.Servers {
		harness.Check(t, os.CopyFS(s.DataDir(), os.DirFS(dir)))
		harness.Check(t, s.Start())
	}
	c := login(t, e.Leader())
	wantTree(c, readStored(t, "member.txt"), true)
	wantReapedWhenEmpty(t, e, c, "/box", "/box2", "/ttl", "/ttl2")

	c = login(t, e.restoreAll(cluster.Zooid.Times(3), file))
	if got, want := withoutUsage(dump(c, "/", true)), withoutUsage(readStored(t, "backup.txt")); got != want {
		t.Errorf("the backup gives\n%swant\n%s", got, want)
	}
	wantReapedWhenEmpty(t, e, c, "/box", "/ttl")
}

// wantReapedWhenEmpty checks that the znodes are still containers or TTL znodes, by
// deleting their children and waiting for the server to delete them. It also checks that
// no digest mismatch was counted.
func wantReapedWhenEmpty(t *testing.T, e ensemble, c *harness.Client, paths ...string) {
	t.Helper()
	for _, path := range paths {
		c.OK(rawclient.Delete(path+"/child", -1))
	}
	for _, path := range paths {
		harness.Eventually(t, path+" is reaped", func() bool { return !c.Has(path) })
	}
	if mismatches, err := e.Leader().Metric("zk_digest_mismatches_count"); err != nil || mismatches != 0 {
		t.Errorf("%d digests differ, %v", mismatches, err)
	}
}

func TestAnArchiveOfVersion1OpensWholeAndCanBeContinued(t *testing.T) {
	t.Parallel()
	e, _ := start(t, cluster.Zooid.Times(1), nil)
	dest := t.TempDir()
	harness.Check(t, os.CopyFS(dest, os.DirFS("testdata/archive-1")))
	check := func() {
		e.run(0, args("inspect", "verify", dest), `ok +archive .*000001`, `ok +archive .*000002`)
		e.run(0, args("restore", dest, "--export", "/app", "--to-time", "2026-12-31T05:31:43.900Z"), `"three"`, `/job-0000000000`)
		e.run(0, args("restore", dest, "--export", "/app", "--before-zxid", "0x500000005"), `"four"`)
	}
	check()
	e.follow(dest)
	check()
	e.run(0, args("undo", "/app", "--source", dest, "--before", "0x500000005", "--server", e.ConnectString(), "--force"), "3 created")
}
