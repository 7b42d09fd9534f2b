package test

import (
	"errors"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func wantExpired(t *testing.T, s *cluster.Server, c *harness.Client) {
	t.Helper()
	if _, err := rawclient.Dial(s.Addr(), c.Resumption()); !errors.Is(err, rawclient.ErrExpired) {
		t.Errorf("a resume got %v, want the expired reply", err)
	}
}

func TestSessionMovesWithItsEphemeralsAndWatches(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	c, other := harness.Connect(t, leader), harness.Connect(t, leader)
	c.OK(createEphemeral("/mine"), create("/changed", ""), create("/quiet", ""))
	id := c.Hello.Session

	for _, s := range servers.Servers {
		c.Close()
		seen := c.LastZxid
		other.OK(set("/changed", ""))

		c = c.MoveTo(s)
		c.OK(rawclient.Sync(), rawclient.SetWatches(seen, rawclient.Watches{Data: []string{"/changed", "/quiet"}}))
		c.WantEvents(event(wire.NodeDataChanged, "/changed"))
		other.OK(set("/quiet", ""))
		c.WantEvents(event(wire.NodeDataChanged, "/quiet"))
		if owner := c.OK(set("/mine", "")).Stat().EphemeralOwner; owner != id || c.Hello.Session != id {
			t.Fatalf("session %#x resumed as %#x, and its node belongs to %#x", id, c.Hello.Session, owner)
		}
	}

	c.OK(rawclient.CloseSession())
	c.WantClosed()
	if other.Has("/mine") {
		t.Error("the ephemeral outlived its session")
	}
	wantExpired(t, leader, c)
}

func TestConnectionThatASessionLeftCannotWrite(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	for _, from := range servers.Servers {
		for _, to := range servers.Servers {
			old := harness.Connect(t, from)
			old.OK(set("/", ""))
			moved := harness.Dial(t, to, old.Resumption())
			moved.OK(set("/", ""))

			if frames, err := old.Do(create("/stale", "")); !rawclient.IsClosed(err) {
				t.Errorf("after a move from %v to %v, the old connection got %v, %v; %v leads", from, to, frames, err, leader)
			}
			moved.Want(wire.NoNode, remove("/stale"))
		}
	}
}

func TestSessionSurvivesARestartOfEveryServer(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, servers *cluster.Cluster, s *cluster.Server) {
		c := harness.Connect(t, s)
		want := c.OK(createEphemeral("/mine"), get("/mine")).Stat()
		terminate := func(s *cluster.Server) { harness.Check(t, s.Stop()) }
		for _, stop := range []func(*cluster.Server){(*cluster.Server).Kill, terminate} {
			for _, s := range servers.Servers {
				stop(s)
			}
			for _, s := range servers.Servers {
				harness.Check(t, s.Start())
			}
			c = c.MoveTo(harness.AwaitLeader(t, servers))
			if got := c.OK(get("/mine")).Stat(); got != want {
				t.Fatalf("the ephemeral has %+v, want %+v", got, want)
			}
		}
		c.OK(rawclient.CloseSession())
		if harness.Connect(t, s).Has("/mine") {
			t.Error("the ephemeral outlived its session")
		}
	})
}

func TestSilentSessionExpiresAndOneThatPingsDoesNot(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, servers *cluster.Cluster, s *cluster.Server) {
		watcher := harness.Connect(t, servers.Servers[0])
		// The pinging session is older and has a shorter timeout, so it would expire first
		// if pings did not renew it.
		pinger := harness.Dial(t, s, rawclient.NewSession(shortSession))
		pinger.OK(createEphemeral("/pinger"))
		silent := harness.Dial(t, s, rawclient.NewSession(shortSession+time.Second/2))
		lastHeard := time.Now()
		silent.OK(createEphemeral("/silent"))
		watcher.OK(rawclient.Sync(), rawclient.GetData("/silent", true))

		harness.Eventually(t, "the silent session expires", func() bool {
			pinger.OK(rawclient.Ping())
			return !watcher.Has("/silent")
		})
		if lived, timeout := time.Since(lastHeard), time.Duration(silent.Hello.Timeout)*time.Millisecond; lived < timeout {
			t.Errorf("a session of %v expired after %v", timeout, lived)
		}
		watcher.WantEvents(event(wire.NodeDeleted, "/silent"))
		pinger.OK(set("/pinger", ""))
		silent.WantClosed()
		wantExpired(t, s, silent)
	})
}

func TestSessionOfADeadLeaderExpiresUnderTheNext(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	harness.Dial(t, leader, rawclient.NewSession(shortSession)).OK(createEphemeral("/orphan"))
	leader.Kill()
	c := harness.Connect(t, harness.AwaitLeader(t, servers))
	harness.Eventually(t, "the session expires", func() bool { return !c.Has("/orphan") })
}

func TestSessionTimeoutIsClamped(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	for asked, want := range map[time.Duration]time.Duration{
		0: shortSession, 7 * time.Second: 7 * time.Second, time.Hour: harness.LongSession,
	} {
		if got := harness.Dial(t, s, rawclient.NewSession(asked)).Hello.Timeout; int64(got) != want.Milliseconds() {
			t.Errorf("asked for %v and got %d ms, want %v", asked, got, want)
		}
	}
}
