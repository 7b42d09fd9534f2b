//go:build interop

package packaging

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// stoppedServers returns a cluster of n stopped servers. A test uses their ports and
// files for processes that it starts itself.
func stoppedServers(t *testing.T, root string, n int) *cluster.Cluster {
	t.Helper()
	c := cluster.ForTest(t, cluster.Options{Voters: cluster.Zooid.Times(n), Binary: root + "/usr/bin/zooid"})
	for _, s := range c.Servers {
		s.Kill()
	}
	return c
}

// start starts a server process. When the test ends, it sends SIGTERM and checks that
// the process exits cleanly.
func start(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	var log strings.Builder
	cmd.Stdout, cmd.Stderr = &log, &log
	harness.Check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait reports any failure.
		if err := cmd.Wait(); err != nil || t.Failed() {
			t.Errorf("%v ended with %v:\n%s", cmd, err, &log)
		}
	})
}

func wantFailure(t *testing.T, cmd *exec.Cmd, code int, message string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Errorf("%v ended with %v, want code %d:\n%s", cmd, err, code, out)
	}
	harness.WantContains(t, string(out), message)
}
