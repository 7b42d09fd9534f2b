package monitoring

import (
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func snapshot(t *testing.T, s *cluster.Server, headers ...string) response {
	t.Helper()
	return request(t, adminURL(s, "/commands/snapshot"), nil, headers...)
}

func restore(t *testing.T, s *cluster.Server, file string) response {
	t.Helper()
	return request(t, adminURL(s, "/commands/restore"), []byte(file), "Authorization", asSuper)
}

func TestSnapshotNeedsMoreThanAnOpenRoot(t *testing.T) {
	t.Parallel()
	s := standalone(t, map[string]string{"skipACL": "yes", "admin.rateLimiterIntervalInMS": "", "admin.restore.enabled": "false"})
	snapshot(t, s).want(t, http.StatusUnauthorized)
	snapshot(t, s, "Authorization", "x509").want(t, http.StatusUnauthorized)
	snapshot(t, s, "Authorization", "ip").want(t, http.StatusForbidden)
	snapshot(t, s, "Authorization", "digest super:wrong").want(t, http.StatusForbidden)
	snapshot(t, s, "Authorization", "digest bob:pw").want(t, http.StatusForbidden)

	c := harness.Connect(t, s)
	c.OK(rawclient.SetACL("/", harness.ACL(wire.PermAll&^wire.PermDelete, "digest", harness.Digest("bob:pw")), 0))
	snapshot(t, s, "Authorization", "digest bob:pw").want(t, http.StatusForbidden)
	c.OK(rawclient.SetACL("/", harness.ACL(wire.PermAll, "digest", harness.Digest("bob:pw")), 1))
	snapshot(t, s, "Authorization", "digest bob:pw").want(t, http.StatusOK, `\AZKSN`)
	snapshot(t, s, "Authorization", asSuper).want(t, http.StatusTooManyRequests, "rateLimiterIntervalInMS")
	restore(t, s, "x").want(t, http.StatusServiceUnavailable, "admin.restore.enabled")
}

func TestOpenAdminIsForThisMachineAlone(t *testing.T) {
	t.Parallel()
	c, s := start(t, cluster.Zooid.Times(1), map[string]string{"zooid.openAdmin": "true"})
	snapshot(t, s).want(t, http.StatusOK, `\AZKSN`)
	command(t, s, "snapshot?streaming=false", `"snapshot_size" : [1-9]`)
	snapshot(t, s, "Host", "example.com").want(t, http.StatusForbidden)
	snapshot(t, s, "Origin", "http://example.com").want(t, http.StatusForbidden)
	snapshot(t, s, "Sec-Fetch-Site", "cross-site").want(t, http.StatusForbidden)

	harness.Check(t, s.Configure(map[string]string{"admin.serverAddress": ""}))
	out, code := c.Zooid("check", s.ConfigFile())
	harness.WantMatch(t, out, "not on loopback")
	if code == 0 {
		t.Error("the check passed")
	}
}

func TestRestoreIsDurableAndNeverGoesBack(t *testing.T) {
	for _, compression := range []string{"", "gz", "snappy"} {
		t.Run(compression, func(t *testing.T) {
			t.Parallel()
			cl, s := start(t, cluster.Zooid.Times(1), map[string]string{"snapshot.compression.method": compression})
			old := populate(t, s)
			old.OK(rawclient.Create("/kept", []byte("data"), wire.Persistent))
			taken := snapshot(t, s, "Authorization", asSuper).want(t, http.StatusOK)
			if z := taken.header.Get("last_zxid"); z != "0x3" {
				t.Errorf("the snapshot is at %s", z)
			}
			seen := old.OK(rawclient.Create("/later", nil, wire.Persistent)).Zxid

			flipped := []byte(taken.body)
			flipped[len(flipped)/2] ^= 0x40
			for _, bad := range []string{"", "text", taken.body[:len(taken.body)-9], string(flipped)} {
				restore(t, s, bad).want(t, http.StatusBadRequest, "nothing was changed")
			}
			old.OK(rawclient.Exists("/later", false))

			writing := make(chan struct{})
			go func(busy *harness.Client) {
				defer close(writing)
				for err := error(nil); err == nil; {
					_, err = busy.Do(slices.Repeat([]rawclient.Request{rawclient.Create("/busy", nil, wire.Sequential)}, 50)...)
				}
			}(harness.Connect(t, s))
			restore(t, s, taken.body).want(t, http.StatusOK, `"last_zxid" : 4294967296`)
			<-writing
			if _, err := old.Do(rawclient.Ping()); err == nil {
				t.Error("an old connection lives on")
			}
			if z := harness.Connect(t, s).OK(rawclient.Create("/new", nil, wire.Persistent)).Zxid; z <= seen {
				t.Errorf("zxid %#x follows %#x", z, seen)
			}
			s.Kill()
			harness.Check(t, s.Start())
			harness.AwaitLeader(t, cl)
			names := harness.Connect(t, s).OK(rawclient.GetChildren("/", false)).Names()
			slices.Sort(names)
			if !slices.Equal(names, []string{"kept", "new", "zookeeper"}) {
				t.Errorf("the root has %q", names)
			}
			if sessions, mismatches := harness.Metric(t, s, "zk_global_sessions"), harness.Metric(t, s, "zk_digest_mismatches_count"); sessions != 2 || mismatches != 0 {
				t.Errorf("there are %d sessions and %d digest mismatches", sessions, mismatches)
			}
			if kept, _ := filepath.Glob(filepath.Join(s.DataDir(), "version-2", "zooid-kept-1.log.*")); len(kept) == 0 {
				t.Error("the old logs are gone")
			}
		})
	}
}

func TestEnsembleGivesSnapshotsAndRefusesRestore(t *testing.T) {
	t.Parallel()
	c, leader := start(t, cluster.Zooid.Times(3), nil)
	follower := c.VotersBut(leader)[0]
	harness.Connect(t, follower).OK(rawclient.Create("/a", nil, wire.Persistent))
	file := snapshot(t, follower, "Authorization", asSuper).want(t, http.StatusOK).body
	restore(t, leader, file).want(t, http.StatusConflict, "stop all servers, and run zooid restore")

	alone := standalone(t, nil)
	restore(t, alone, file).want(t, http.StatusOK)
	reply := harness.Connect(t, alone).OK(rawclient.Exists("/a", false))
	if reply.Zxid <= reply.Stat().Czxid {
		t.Errorf("the server is at %#x, behind its node's %#x", reply.Zxid, reply.Stat().Czxid)
	}
}
