package test

import (
	"errors"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func wantExpired(t *testing.T, s *cluster.Server, c *client) {
	t.Helper()
	if _, err := rawclient.Dial(s.Addr(), c.Resumption()); !errors.Is(err, rawclient.ErrExpired) {
		t.Errorf("a resume got %v, want the expired reply", err)
	}
}

func TestSessionMovesWithItsEphemeralsAndWatches(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	c, other := connect(t, leader), connect(t, leader)
	c.ok(createEphemeral("/mine"), create("/changed", ""), create("/quiet", ""))
	id := c.Hello.Session

	for _, s := range servers.Servers {
		c.Close()
		seen := c.LastZxid
		other.ok(set("/changed", ""))

		c = c.moveTo(s)
		c.ok(rawclient.Sync(), rawclient.SetWatches(seen, rawclient.Watches{Data: []string{"/changed", "/quiet"}}))
		c.wantEvents(event(wire.NodeDataChanged, "/changed"))
		other.ok(set("/quiet", ""))
		c.wantEvents(event(wire.NodeDataChanged, "/quiet"))
		if owner := c.ok(set("/mine", "")).Stat().EphemeralOwner; owner != id || c.Hello.Session != id {
			t.Fatalf("session %#x resumed as %#x, and its node belongs to %#x", id, c.Hello.Session, owner)
		}
	}

	c.ok(rawclient.CloseSession())
	c.wantClosed()
	if other.has("/mine") {
		t.Error("the ephemeral outlived its session")
	}
	wantExpired(t, leader, c)
}

func TestConnectionThatASessionLeftCannotWrite(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	for _, from := range servers.Servers {
		for _, to := range servers.Servers {
			old := connect(t, from)
			old.ok(set("/", ""))
			moved := dial(t, to, old.Resumption())
			moved.ok(set("/", ""))

			if frames, err := old.Do(create("/stale", "")); !rawclient.IsClosed(err) {
				t.Errorf("after a move from %v to %v, the old connection got %v, %v; %v leads", from, to, frames, err, leader)
			}
			moved.want(wire.NoNode, remove("/stale"))
		}
	}
}

func TestSessionSurvivesARestartOfEveryServer(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, servers *cluster.Cluster, s *cluster.Server) {
		c := connect(t, s)
		want := c.ok(createEphemeral("/mine"), get("/mine")).Stat()
		terminate := func(s *cluster.Server) { check(t, s.Stop()) }
		for _, stop := range []func(*cluster.Server){(*cluster.Server).Kill, terminate} {
			for _, s := range servers.Servers {
				stop(s)
			}
			for _, s := range servers.Servers {
				check(t, s.Start())
			}
			c = c.moveTo(awaitLeader(t, servers))
			if got := c.ok(get("/mine")).Stat(); got != want {
				t.Fatalf("the ephemeral has %+v, want %+v", got, want)
			}
		}
		c.ok(rawclient.CloseSession())
		if connect(t, s).has("/mine") {
			t.Error("the ephemeral outlived its session")
		}
	})
}

func TestSilentSessionExpiresAndOneThatPingsDoesNot(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, servers *cluster.Cluster, s *cluster.Server) {
		watcher := connect(t, servers.Servers[0])
		// This one is older, so it would go first if pings did not count.
		pinger := dial(t, s, rawclient.NewSession(shortSession))
		pinger.ok(createEphemeral("/pinger"))
		silent := dial(t, s, rawclient.NewSession(shortSession+time.Second/2))
		lastHeard := time.Now()
		silent.ok(createEphemeral("/silent"))
		watcher.ok(rawclient.Sync(), rawclient.GetData("/silent", true))

		eventually(t, "the silent session expires", func() bool {
			pinger.ok(rawclient.Ping())
			return !watcher.has("/silent")
		})
		if lived, timeout := time.Since(lastHeard), time.Duration(silent.Hello.Timeout)*time.Millisecond; lived < timeout {
			t.Errorf("a session of %v expired after %v", timeout, lived)
		}
		watcher.wantEvents(event(wire.NodeDeleted, "/silent"))
		pinger.ok(set("/pinger", ""))
		silent.wantClosed()
		wantExpired(t, s, silent)
	})
}

func TestSessionOfADeadLeaderExpiresUnderTheNext(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	dial(t, leader, rawclient.NewSession(shortSession)).ok(createEphemeral("/orphan"))
	leader.Kill()
	c := connect(t, awaitLeader(t, servers))
	eventually(t, "the session expires", func() bool { return !c.has("/orphan") })
}

func TestSessionTimeoutIsClamped(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	for asked, want := range map[time.Duration]time.Duration{
		0: shortSession, 7 * time.Second: 7 * time.Second, time.Hour: longSession,
	} {
		if got := dial(t, s, rawclient.NewSession(asked)).Hello.Timeout; int64(got) != want.Milliseconds() {
			t.Errorf("asked for %v and got %d ms, want %v", asked, got, want)
		}
	}
}
