//go:build interop

package cli

import (
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestScriptsOnApache(t *testing.T) { t.Parallel(); testScripts(t, cluster.Apache) }

func TestLockIsSharedWithKazoo(t *testing.T) {
	t.Parallel()
	const script = `
import os, subprocess, sys
from kazoo.client import KazooClient
zk = KazooClient(os.environ["ZOOID_SERVER"])
zk.start()
lock = zk.Lock("/l", "worker-7", extra_lock_patterns=["-lock-"])
if lock.acquire(blocking=False):
    print("exit", subprocess.call([sys.argv[1], "lock", "/l", "--try", "--", "true"], stderr=sys.stdout))
else:
    print("kazoo must wait")
zk.stop()
`
	u := standalone(t)
	python := []string{"/usr/bin/python3", "-c", script, u.servers.Binary()}
	alone := harness.Command(t, python[0], python[1:]...)
	alone.Env = append(alone.Environ(), u.env...)
	harness.WantContains(t, harness.Run(t, alone), `held by another: "worker-7"`, "exit 6")
	harness.WantContains(t, harness.Run(t, u.command(append([]string{"lock", "/l", "--"}, python...)...)), "kazoo must wait")
}
