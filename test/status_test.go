package test

import (
	"encoding/json"
	"testing"
)

func TestStatusTellsWhetherAServerCanBeSpared(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	status := func(more ...string) []string {
		return append([]string{"status", "--server", servers.ConnectString() + "/chroot"}, more...)
	}
	connect(t, leader).ok(create("/a", ""))
	var report struct {
		Members []struct {
			Address, Role, Kind, Zxid string
			Nodes, Sessions           int
		}
		Voters     int
		SafeToStop bool
	}
	check(t, json.Unmarshal([]byte(wantCommand(t, servers, status("--wait", "--json"), 0)), &report))
	m := report.Members[leader.ID-1]
	if report.Voters != 3 || !report.SafeToStop || m.Address != leader.Addr() || m.Role != "leader" || m.Kind != "zooid" || m.Nodes != 6 || m.Sessions < 1 {
		t.Errorf("got %+v", report)
	}
	wantCommand(t, servers, []string{"status", "--server", leader.Addr()}, 0, "only 1 are listed", "Do not stop")

	followers := servers.VotersBut(leader)
	followers[0].Kill()
	wantCommand(t, servers, status(), 0, "unreachable", "2 of 3 voters", "Do not stop")
	wantCommand(t, servers, status("--wait", "--timeout=300ms"), 1, "no server can be spared")
	check(t, followers[0].Start())
	wantCommand(t, servers, status("--wait"), 0, "One more server may be stopped")

	followers[0].Kill()
	followers[1].Kill()
	wantCommand(t, servers, status(), 1, "no quorum")
	eventually(t, "the last server stops serving", func() bool { _, err := leader.Status(); return err != nil })
	wantCommand(t, servers, status(), 1, "not serving", leader.Addr()+": not ready: this server has no leader")
}
