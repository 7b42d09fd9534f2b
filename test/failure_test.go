package test

import (
	"errors"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestKilledFollowerLosesNothing(t *testing.T) {
	t.Parallel()
	c, leader := ensemble(t, 3)
	writes := startLedger(t, c)
	for _, victim := range c.VotersBut(leader) {
		writes.awaitProgress(c.Servers...)
		victim.Kill()
		writes.awaitProgress(c.VotersBut(victim)...)
		harness.Check(t, victim.Start())
	}
	writes.awaitProgress(c.Servers...)
	writes.audit(c.Servers)
}

func TestKilledLeaderLosesNothing(t *testing.T) {
	t.Parallel()
	c, _ := ensemble(t, 3)
	writes := startLedger(t, c)
	writes.awaitProgress(c.Servers...)
	for range size(3) {
		victim := harness.AwaitLeader(t, c)
		victim.Kill()
		writes.awaitProgress(c.VotersBut(victim)...)
		harness.Check(t, victim.Start())
		writes.awaitProgress(c.Servers...)
	}
	writes.audit(c.Servers)
}

func TestKillingEveryServerAtOnceLosesNothing(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, c *cluster.Cluster, _ *cluster.Server) {
		writes := startLedger(t, c)
		writes.awaitProgress(c.Servers...)
		for range size(3) {
			for _, s := range c.Servers {
				s.Kill()
			}
			for _, s := range c.Servers {
				harness.Check(t, s.Start())
			}
			writes.awaitProgress(c.Servers...)
		}
		writes.audit(c.Servers)
	}, "-Dzookeeper.snapCount=200")
}

func TestFiveServersWorkWithTwoDown(t *testing.T) {
	t.Parallel()
	c, leader := ensemble(t, 5)
	writes := startLedger(t, c)
	writes.awaitProgress(c.Servers...)
	others := c.VotersBut(leader)
	others[0].Kill()
	leader.Kill()
	writes.awaitProgress(others[1:]...)
	writes.audit(others[1:])
}

// wantNoService waits until s notices that it has no quorum. It then checks that s
// closes the connections of new and resumed sessions, without telling any client that
// its session has expired.
func wantNoService(t *testing.T, s *cluster.Server, old *harness.Client) {
	t.Helper()
	harness.Eventually(t, s.String()+" stops serving", func() bool {
		_, err := s.Status()
		return errors.Is(err, cluster.ErrNotServing)
	})
	if _, err := rawclient.Dial(s.Addr(), rawclient.NewSession(harness.LongSession)); !rawclient.IsClosed(err) {
		t.Errorf("a new session got %v, want a closed connection", err)
	}
	if _, err := rawclient.Dial(s.Addr(), old.Resumption()); !rawclient.IsClosed(err) {
		t.Errorf("a resume got %v, want a closed connection", err)
	}
	if answer, err := s.Word("ruok"); answer != "imok" {
		t.Errorf("ruok gave %q, %v", answer, err)
	}
}

// wantNoAck checks that a write through c gets no reply.
func wantNoAck(t *testing.T, c *harness.Client) {
	t.Helper()
	// Wait only briefly, because the server may hold the request instead of closing the
	// connection.
	c.Patience = shortSession
	if frames, err := c.Do(create("/minority", "")); err == nil {
		t.Errorf("a write without a majority got %v", frames)
	}
}

func TestNoServiceWithoutAMajority(t *testing.T) {
	t.Parallel()
	for _, role := range []cluster.Mode{cluster.Leader, cluster.Follower} {
		t.Run(string(role)+" survives", func(t *testing.T) {
			t.Parallel()
			servers, survivor := ensemble(t, 3)
			if role == cluster.Follower {
				survivor = servers.VotersBut(survivor)[0]
			}
			c := harness.Connect(t, survivor)
			c.OK(createEphemeral("/kept"))
			dead := servers.VotersBut(survivor)
			dead[0].Kill()
			dead[1].Kill()

			wantNoAck(t, c)
			wantNoService(t, survivor, c)

			harness.Check(t, dead[0].Start())
			c.MoveTo(survivor).OK(set("/kept", "with a majority again"))
			harness.Check(t, dead[1].Start())
			harness.AwaitLeader(t, servers)
			wantOneTree(t, servers.Servers)
		})
	}
}

func TestObserverServesClientsAndCatchesUp(t *testing.T) {
	t.Parallel()
	c, leader := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Observers: cluster.Zooid.Times(1)})
	observer := c.Servers[3]
	if status, err := observer.Status(); status.Mode != cluster.Observer {
		t.Fatalf("the observer says %+v, %v", status, err)
	}
	writes := startLedger(t, c)
	writes.awaitProgress(c.Servers...)

	observer.Kill()
	writes.awaitProgress(leader)
	harness.Check(t, observer.Start())
	writes.awaitProgress(observer)

	leader.Kill()
	survivors := append(c.VotersBut(leader), observer)
	writes.awaitProgress(survivors...)
	writes.audit(survivors)
}

func TestObserversMakeNoMajority(t *testing.T) {
	t.Parallel()
	servers, leader := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Observers: cluster.Zooid.Times(2)})
	observer := servers.Servers[3]
	c := harness.Connect(t, observer)
	for _, s := range servers.VotersBut(leader) {
		s.Kill()
	}
	wantNoAck(t, c)
	wantNoService(t, leader, c)
	wantNoService(t, observer, c)
}
