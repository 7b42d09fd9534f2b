package test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/core/session"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestLocalSessions(t *testing.T) {
	t.Parallel()
	testLocalSessions(t, cluster.Zooid.Times(3))
}

func wantUnknown(t *testing.T, s *cluster.Server, hello wire.Hello) {
	t.Helper()
	hello.LastZxid = 0
	if _, err := rawclient.Dial(s.Addr(), hello); !errors.Is(err, rawclient.ErrExpired) {
		t.Fatalf("resuming on %v gave %v", s, err)
	}
}

func testLocalSessions(t *testing.T, kinds []cluster.Kind) {
	c, _ := harness.Start(t, cluster.Options{
		Voters: kinds, Settings: map[string]string{"localSessionsEnabled": "true", "localSessionsUpgradingEnabled": "true"},
	})
	for i, s := range c.Servers {
		other, path := c.Servers[(i+1)%3], fmt.Sprint("/n", i)
		witness := harness.Connect(t, other)
		before := witness.OK(create(path, "")).Zxid
		local := harness.Connect(t, s)
		if after := local.OK(set(path, "local")).Zxid; after != before+1 {
			t.Errorf("a local session on %v took a zxid: %#x, then %#x", s, before, after)
		}
		wantUnknown(t, other, local.Resumption())
		local = local.MoveTo(s)
		local.OK(set(path, "resumed"), createEphemeral(path+"/e"), set(path, "global"))
		global := local.MoveTo(other)
		if !witness.Has(path + "/e") {
			t.Errorf("the upgraded session of %v has no ephemeral", s)
		}
		global.OK(rawclient.CloseSession())
		if witness.Has(path + "/e") {
			t.Errorf("the ephemeral outlives the session of %v", s)
		}
		witness.OK(rawclient.CloseSession())
		witness.WantClosed()
		wantUnknown(t, other, witness.Resumption())
	}
}

func TestReadOnlyMode(t *testing.T) {
	t.Parallel()
	c, leader := harness.Start(t, cluster.Options{
		Voters: cluster.Zooid.Times(3), Settings: map[string]string{"localSessionsEnabled": "true"}, Switches: []string{"-Dreadonlymode.enabled=true"},
	})
	s := c.VotersBut(leader)[0]
	writer := harness.Connect(t, s)
	writer.OK(create("/a", ""))
	writer.Want(wire.EphemeralOnLocalSession, createEphemeral("/e"), rawclient.Multi(createEphemeral("/e")))
	for _, other := range c.VotersBut(s) {
		other.Kill()
	}

	harness.Eventually(t, "isro says ro", func() bool { isro, _ := s.Word("isro"); return isro == "ro" })
	hello := rawclient.NewSession(harness.LongSession)
	hello.ReadOnly = true
	reader := harness.Dial(t, s, hello)
	writer.WantClosed()
	reader.OK(get("/a"))
	reader.Want(wire.NotReadOnly, set("/a", ""), rawclient.Sync(), rawclient.Multi())
	if !reader.Hello.ReadOnly {
		t.Errorf("the handshake is %+v", reader.Hello)
	}
	if _, err := rawclient.Dial(s.Addr(), rawclient.NewSession(harness.LongSession)); !rawclient.IsClosed(err) {
		t.Errorf("a client that wants to write got %v", err)
	}

	harness.Check(t, leader.Start())
	reader.WantClosed()
	reader.MoveTo(s).OK(set("/a", ""))
}

func TestHardQuotasCountWritesInFlight(t *testing.T) {
	inBothModes(t, func(t *testing.T, cl *cluster.Cluster, s *cluster.Server) {
		c := harness.Connect(t, s)
		c.OK(create("/q", ""), create("/zookeeper/quota/q", ""),
			create("/zookeeper/quota/q/zookeeper_limits", "count=2,bytes=-1=;byteHardLimit=20;countHardLimit=5"),
			create("/zookeeper/quota/q/zookeeper_stats", "count=0,bytes=0"))
		var burst []rawclient.Request
		for i := range 50 {
			burst = append(burst, create(fmt.Sprint("/q/", i), "x"))
		}
		burst = append(burst, remove("/q/0"), rawclient.Multi(create("/q/a", ""), create("/q/b", "")), create("/q/c", ""),
			set("/q/1", "eighteen bytes ..."), set("/q/2", "xx"))
		for i, reply := range c.Pipeline(burst...) {
			if refused := i >= 4 && i < 50 || i == 54; (reply.Code == wire.QuotaExceeded) != refused {
				t.Errorf("write %d gave %d", i, reply.Code)
			}
		}
		if stats := c.OK(get("/zookeeper/quota/q/zookeeper_stats")).Body; !bytes.Contains(stats, []byte("count=5,bytes=20")) || c.Has("/q/a") {
			t.Errorf("the quota holds %q", stats)
		}
		harness.Eventually(t, "the soft limit is logged", func() bool { return strings.Contains(harness.AwaitLeader(t, cl).Log(), "a soft quota is exceeded") })
	}, "-Dzookeeper.enforceQuota=true")
}

func TestASecretMakesPasswordsUnguessableWithoutEndingASession(t *testing.T) {
	t.Parallel()
	secret := filepath.Join(t.TempDir(), "secret")
	harness.Check(t, os.WriteFile(secret, []byte("0123456789abcdef0123\r\n"), 0o600))
	c, _ := ensemble(t, 3)
	owner := harness.Connect(t, c.Servers[0])
	owner.OK(createEphemeral("/lock"))
	guess := owner.Resumption()
	guess.Password = session.Password(guess.Session)
	for _, stage := range []string{"accept", "issue", "require"} {
		for _, s := range c.Servers {
			harness.Check(t, s.Stop())
			harness.Check(t, s.Configure(map[string]string{"zooid.sessionSecretFile": secret, "zooid.sessionSecretStage": stage}))
			harness.Check(t, s.Start())
			harness.AwaitLeader(t, c)
			owner = owner.MoveTo(s).MoveTo(c.Servers[s.ID%3])
		}
	}
	wantUnknown(t, c.Servers[0], guess)
	owner.OK(get("/lock"))
}
