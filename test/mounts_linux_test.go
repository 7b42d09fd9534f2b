package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// mountOnItself makes path a mount point, as a container's volume is.
func mountOnItself(t *testing.T, path string) {
	t.Helper()
	harness.Check(t, syscall.Mount(path, path, "", syscall.MS_BIND|syscall.MS_REC, ""))
	t.Cleanup(func() { harness.Check(t, syscall.Unmount(path, syscall.MNT_DETACH)) })
}

// mountReadOnly makes path read-only. Mounts below path stay writable.
func mountReadOnly(t *testing.T, path string) {
	t.Helper()
	mountOnItself(t, path)
	// Keep the nosuid, nodev and noexec flags of the underlying mount, because the kernel
	// does not let a user namespace clear them.
	var below syscall.Statfs_t
	harness.Check(t, syscall.Statfs(path, &below))
	kept := uintptr(below.Flags) & (syscall.MS_NOSUID | syscall.MS_NODEV | syscall.MS_NOEXEC)
	harness.Check(t, syscall.Mount("", path, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY|kept, ""))
}

func TestReconfigOutlastsARestartWhereZooCfgCannotBeReplaced(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	c := cluster.ForTest(t, cluster.Options{
		Voters: cluster.Zooid.Times(3), Stopped: true, Settings: map[string]string{"reconfigEnabled": "true", "skipACL": "yes"},
	})
	mountOnItself(t, c.Servers[0].ConfigFile())
	dir := filepath.Dir(c.Servers[1].ConfigFile())
	harness.Check(t, os.WriteFile(filepath.Join(dir, "log"), nil, 0o600))
	mountOnItself(t, filepath.Join(dir, "log"))
	mountOnItself(t, c.Servers[1].DataDir())
	mountReadOnly(t, dir)
	for _, s := range c.Servers {
		harness.Zooid(t, c, []string{"check", s.ConfigFile()}, 0, "Verdict: READY")
		harness.Check(t, s.Start())
	}
	harness.AwaitLeader(t, c)
	members := func(s *cluster.Server) string {
		text, _ := s.Word("conf") // The word may fail during an election.
		return text
	}
	// The reply is lost if the change ends the leader's term, so only the result is checked.
	_, _ = harness.Connect(t, c.Servers[0]).Do(rawclient.Reconfig("", "3"))
	rest := c.Servers[:2]
	for _, s := range rest {
		harness.Eventually(t, fmt.Sprint(s, " has the change"), func() bool {
			text := members(s)
			return strings.Contains(text, "server.2=") && !strings.Contains(text, "server.3=")
		})
	}
	for _, s := range c.Servers {
		harness.Check(t, s.Stop())
	}
	for _, s := range rest {
		harness.Zooid(t, c, []string{"check", s.ConfigFile()}, 0, "overrules")
		harness.Check(t, s.Start())
	}
	harness.AwaitLeader(t, c)
	for _, s := range rest {
		if text := members(s); !strings.Contains(text, "server.2=") || strings.Contains(text, "server.3=") {
			t.Errorf("%v has forgotten the change:\n%s", s, text)
		}
	}
}

func TestCheckRefusesADataDirectoryThatCannotBeWritten(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	c, s := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(1), SeparateLogDir: true})
	harness.Check(t, s.Stop())
	mountReadOnly(t, s.LogDir())
	harness.Zooid(t, c, []string{"check", s.ConfigFile()}, 3, "read-only file system", "NOT READY")
}
