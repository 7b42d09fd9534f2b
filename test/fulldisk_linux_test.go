package test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// withOwnMounts runs the current test again in a child process with its own user and
// mount namespaces. It returns true in the child, which should go on with the test, and
// false in the parent, which should return. The child's mounts disappear when it ends.
func withOwnMounts(t *testing.T) bool {
	t.Helper()
	const marker = "ZOOID_TEST_OWN_MOUNTS"
	if os.Getenv(marker) != "" {
		return true
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=5m")
	cmd.Env = append(os.Environ(), marker+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		t.Fatalf("%s", out)
	} else if err != nil {
		t.Skipf("this machine allows no namespaces: %v", err)
	}
	return false
}

// onSmallDisk restarts a server on an empty file system of 8 MiB. It returns a function
// that fills the file system, and a function that frees the space again.
func onSmallDisk(t *testing.T, c *cluster.Cluster, s *cluster.Server) (fill, free func()) {
	t.Helper()
	harness.Check(t, s.Stop())
	harness.Check(t, syscall.Mount("tmpfs", s.DataDir(), "tmpfs", 0, "size=8m"))
	t.Cleanup(func() { harness.Check(t, syscall.Unmount(s.DataDir(), syscall.MNT_DETACH)) })
	harness.Check(t, s.Configure(map[string]string{
		"autopurge.purgeInterval": "1", "4lw.commands.whitelist": "ruok",
		"admin.enableServer": "true", "admin.serverAddress": "127.0.0.1", "admin.serverPort": "0",
	}))
	harness.Check(t, s.Start())
	harness.AwaitLeader(t, c)
	harness.Connect(t, s).OK(set("/", "this claims space for the log"))
	ballast := filepath.Join(s.DataDir(), "ballast")
	return func() {
		if err := os.WriteFile(ballast, make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
	}, func() { harness.Check(t, os.Remove(ballast)) }
}

func wantReadyz(t *testing.T, s *cluster.Server, code int, text string) {
	t.Helper()
	response, err := http.Get("http://" + adminAddr(t, s) + "/readyz")
	harness.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	if response.StatusCode != code || !strings.Contains(string(body), text) {
		t.Errorf("/readyz gave %d: %s", response.StatusCode, body)
	}
}

func TestStandaloneServerWithAFullDiskSaysSo(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	servers, s := ensemble(t, 1)
	status := []string{"status", "--server", s.Addr()}
	fill, free := onSmallDisk(t, servers, s)
	wantReadyz(t, s, http.StatusOK, "ok")
	fill()
	wantReadyz(t, s, http.StatusServiceUnavailable, "the disk is full")
	harness.Zooid(t, servers, status, 1, s.Addr()+": not ready: the disk is full")
	harness.AwaitLog(t, s, "the disk is full")
	if strings.Contains(s.Log(), "purgeInterval") {
		t.Error("the log advises a setting that is already set")
	}
	free()
	wantReadyz(t, s, http.StatusOK, "ok")
	harness.Zooid(t, servers, status, 0)
}

func TestFollowerWithAFullDiskCannotBeCountedOn(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	servers, leader := ensemble(t, 3)
	status := func(more ...string) []string {
		return append([]string{"status", "--server", servers.ConnectString()}, more...)
	}
	s := servers.VotersBut(leader)[0]
	fill, free := onSmallDisk(t, servers, s)
	fill()
	harness.Zooid(t, servers, status("--wait", "--timeout=300ms"), 1, "the disk is full", "2 of 3 voters", "Do not stop")
	wantReadyz(t, s, http.StatusServiceUnavailable, "the disk is full")
	var report struct {
		Members []struct{ Role, NotReady string }
	}
	harness.Check(t, json.NewDecoder(strings.NewReader(harness.Zooid(t, servers, status("--json"), 1))).Decode(&report))
	if m := report.Members[s.ID-1]; m.Role != "follower" || !strings.Contains(m.NotReady, "the disk is full") {
		t.Errorf("got %+v", report)
	}
	free()
	harness.Zooid(t, servers, status("--wait"), 0, "One more server may be stopped")
}
