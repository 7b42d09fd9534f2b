package test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestStatusTellsWhetherAServerCanBeSpared(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	status := func(more ...string) []string {
		return append([]string{"status", "--server", servers.ConnectString() + "/chroot"}, more...)
	}
	harness.Connect(t, leader).OK(create("/a", ""))
	var report struct {
		Members []struct {
			Address, Role, Kind, Zxid string
			Nodes, Sessions           int
		}
		Voters     int
		SafeToStop bool
	}
	harness.Check(t, json.Unmarshal([]byte(harness.Zooid(t, servers, status("--wait", "--json"), 0)), &report))
	m := report.Members[leader.ID-1]
	if report.Voters != 3 || !report.SafeToStop || m.Address != leader.Addr() || m.Role != "leader" || m.Kind != "zooid" || m.Nodes != 6 || m.Sessions < 1 {
		t.Errorf("got %+v", report)
	}
	harness.Zooid(t, servers, []string{"status", "--server", leader.Addr()}, 0, "only 1 are listed", "Do not stop")

	followers := servers.VotersBut(leader)
	followers[0].Kill()
	harness.Zooid(t, servers, status(), 0, "unreachable", "2 of 3 voters", "Do not stop")
	harness.Zooid(t, servers, status("--wait", "--timeout=300ms"), 1, "no server can be spared")
	harness.Check(t, followers[0].Start())
	harness.Zooid(t, servers, status("--wait"), 0, "One more server may be stopped")

	followers[0].Kill()
	followers[1].Kill()
	harness.Zooid(t, servers, status(), 1, "no quorum")
	harness.Eventually(t, "the last server stops serving", func() bool { _, err := leader.Status(); return err != nil })
	harness.Zooid(t, servers, status(), 1, "not serving", leader.Addr()+": not ready: this server has no leader")
}

func TestStatusFindsTheOtherMembers(t *testing.T) {
	t.Parallel()
	servers, leader := harness.StartWithClientAddrs(t, cluster.Zooid.Times(3))
	followers := servers.VotersBut(leader)
	status := func(addrs string, more ...string) []string {
		return append([]string{"status", "--server", addrs}, more...)
	}
	harness.Zooid(t, servers, status(followers[0].Addr(), "--wait"), 0, leader.Addr(), "3 of 3 voters", "One more server may be stopped")
	renamed := strings.ReplaceAll(servers.ConnectString(), "127.0.0.1", "localhost")
	if out := harness.Zooid(t, servers, status(renamed, "--wait"), 0, "3 of 3 voters"); strings.Contains(out, "127.0.0.1") {
		t.Errorf("members that are listed under other names appear twice:\n%s", out)
	}
	harness.Zooid(t, servers, status(leader.Addr(), "--tls"), 1, "may not speak TLS")
	followers[1].Kill()
	harness.Zooid(t, servers, status(followers[0].Addr()), 0, followers[1].Addr(), "2 of 3 voters", "Do not stop")
}
