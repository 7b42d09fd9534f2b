package backup

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestBackupOfAnEnsembleServesAsOneAndAlone(t *testing.T) {
	t.Parallel()
	e, leader := start(t, cluster.Zooid.Times(3), nil)
	follower := e.VotersBut(leader)[0]
	old := login(t, follower)
	populate(old)
	want, file := dump(old, "/", false), e.backup(follower)
	seen := old.OK(create("/later", "")).Zxid

	e.restoreAll(cluster.Zooid.Times(3), file)
	for _, s := range e.Servers {
		wantRestored(t, s, want, old, seen)
	}

	alone, _ := start(t, cluster.Zooid.Times(1), nil)
	s := alone.restoreAll(cluster.Zooid.Times(1), file)
	wantRestored(t, s, want, old, seen)
	if members := login(t, s).OK(rawclient.GetData("/zookeeper/config", false)).Data(); len(members) > 0 {
		t.Errorf("the config still says %s", members)
	}
	alone.run(0, args("inspect", "verify", s.DataDir()), `ok +history`)
}

func TestBackupIsPrivateWholeAndReplacesNothing(t *testing.T) {
	t.Parallel()
	e, s := start(t, cluster.Zooid.Times(1), func(_ *cluster.Server, all map[string]string) { all["snapshot.compression.method"] = "gz" })
	populate(login(t, s))
	file := e.backup(s)
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the backup is %v, %v", info, err)
	}
	dir := filepath.Dir(file)
	again := args("backup", file, "--admin", s.SpareAddr(0), "--digest-file", filepath.Join(dir, "login"))
	e.run(1, again, "exists.*--overwrite")
	e.run(0, append(again, "--overwrite", "--json"), `"nodes":17`)
	e.run(7, args("backup", filepath.Join(dir, "denied"), "--admin", s.SpareAddr(0)), "super user.*--digest-file")
	if left, _ := os.ReadDir(dir); len(left) != 2 {
		t.Errorf("the directory has %v", left)
	}
	e.run(0, args("inspect", "verify", file), "ok +backup.*17 nodes")
	e.run(0, args("inspect", "size", file, "--top=1"), `\d+ +\d+  /zookeeper\n`)

	s.Kill()
	e.run(3, args("restore", file, s.DataDir()), "never writes over data")
	whole, err := os.ReadFile(file)
	harness.Check(t, err)
	harness.Check(t, os.WriteFile(file, whole[:len(whole)-1], 0o600))
	e.run(3, args("restore", file, filepath.Join(dir, "new")), "cut short", "nothing was written")
	e.run(3, args("inspect", "verify", file), "FAILED")
	if _, err := os.Stat(filepath.Join(dir, "new")); err == nil {
		t.Error("a damaged backup made a directory")
	}
}

// wantDeletionsExplained gets znodes deleted in every possible way, and checks that
// "zooid inspect log" shows what caused each deletion.
func wantDeletionsExplained(t *testing.T, e ensemble, s *cluster.Server, flags ...string) {
	t.Helper()
	c, leaving, silent := login(t, s), login(t, s), harness.Dial(t, s, rawclient.NewSession(2*time.Second))
	silent.OK(rawclient.Create("/expired", nil, wire.Ephemeral))
	leaving.OK(rawclient.Create("/closed", nil, wire.Ephemeral), rawclient.CloseSession())
	c.OK(create("/m", ""), create("/m/n", ""), create("/mm", ""), rawclient.Multi(rawclient.Delete("/m/n", -1), rawclient.Delete("/m", -1)),
		rawclient.Multi(rawclient.Delete("/mm", -1), rawclient.Delete("/absent", -1)),
		rawclient.Create("/reaped", nil, wire.Container), create("/reaped/x", ""), rawclient.Delete("/reaped/x", -1))
	harness.Eventually(t, "the server deletes", func() bool { return !c.Has("/expired") && !c.Has("/reaped") })
	for path, want := range map[string]string{
		"/expired": "create /expired , delete /expired expireSession",
		"/closed":  "create /closed , delete /closed closeSession",
		"/m/n":     "create /m/n , delete /m/n multi, delete /m multi",
		"/mm":      "create /mm ",
		"/reaped":  "create /reaped , create /reaped/x , delete /reaped/x , delete /reaped reaper",
	} {
		var got []string
		for _, one := range e.log(s.DataDir(), append(flags, "--path", path)...) {
			got = append(got, one.Op+" "+one.Path+" "+one.Via)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
	deletion := e.log(s.DataDir(), append(flags, "--path", "/closed")...)[1]
	if all := e.log(s.DataDir(), append(flags, "--session", deletion.Session, "--until", deletion.Time)...); len(all) != 4 || all[0].Op != "createSession" {
		t.Errorf("the session did %v", all)
	}
}

func TestAMistakeIsFoundAndUndone(t *testing.T) {
	t.Parallel()
	logDir := t.TempDir()
	e, s := start(t, cluster.Zooid.Times(1), func(_ *cluster.Server, all map[string]string) { all["dataLogDir"] = logDir },
		"-Dznode.container.checkIntervalMs=100")
	c := login(t, s)
	c.OK(create("/app", "1"), create("/app/b", "\xff"), rawclient.Create("/app/a", nil, wire.Persistent), create("/app/a/x", ""))
	exported := e.run(0, args("export", "/app", "--server", s.Addr()))
	// An ephemeral node is not exported, but it does raise its parent's counter.
	c.OK(rawclient.Create("/app/lock", nil, wire.Ephemeral))
	exported = strings.Replace(exported, `"sequence":2`, `"sequence":3`, 1)
	wantDeletionsExplained(t, e, s, "--log-dir", logDir)
	e.run(0, args("rm", "-r", "/app", "--server", s.Addr()))
	e.backup(s) // This also makes the server write a snapshot from after the mistake.

	e.run(3, args("restore", s.DataDir(), "--export", "/app"), "--log-dir")
	undo := args("restore", s.DataDir(), "--log-dir", logDir, "--export", "/app")
	e.run(5, undo, "inspect log")
	e.run(3, append(undo, "--to-zxid", "0xfffff"), "do not reach")
	e.run(2, append(undo, "--to-zxid", "12"), "0x")
	e.run(2, append(undo, "--to-time", "2026-01-01 10:00"), "zone")
	events := e.log(s.DataDir(), "--log-dir", logDir, "--path", "/app")
	before := events[slices.IndexFunc(events, func(one event) bool { return one.Op == "delete" })-1]
	for _, target := range [][]string{{"--to-zxid", before.Zxid}, {"--to-time", before.Time}} {
		if got := e.run(0, slices.Concat(undo, target)); got != exported {
			t.Fatalf("%v gives\n%swant\n%s", target, got, exported)
		}
	}
	importer := exec.Command(e.Binary(), "import", "/app", "--server", s.Addr())
	importer.Stdin = strings.NewReader(exported)
	harness.Check(t, importer.Run())
	if !c.Has("/app/a/x") {
		t.Error("the subtree is not back")
	}
	e.run(0, args("inspect", "size", s.DataDir(), "--log-dir", logDir, "--json"), `"name":"log"`, `"writes":\[.*"name":"/app"`)
}
