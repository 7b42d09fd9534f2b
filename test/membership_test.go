package test

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestReconfig(t *testing.T) {
	t.Parallel()
	testReconfig(t, cluster.Zooid.Times(4))
}

func TestGroups(t *testing.T) {
	t.Parallel()
	testWeightedQuorum(t, cluster.Zooid.Times(3))
}

func TestSeveralAddresses(t *testing.T) {
	t.Parallel()
	testSeveralAddresses(t, cluster.Zooid.Times(3))
}

func peerPorts(s *cluster.Server) string {
	quorum, election := s.PeerAddrs()
	_, port, _ := net.SplitHostPort(election)
	return quorum + ":" + port
}

func memberLine(s *cluster.Server, role string) string {
	return fmt.Sprintf("server.%d=%s:%s;%s", s.ID, peerPorts(s), role, s.Addr())
}

// testReconfig starts four servers, of which the last is not a member at first, and
// makes every kind of membership change.
func testReconfig(t *testing.T, kinds []cluster.Kind) {
	c, _ := harness.Start(t, cluster.Options{
		Voters: kinds, Settings: map[string]string{"reconfigEnabled": "true"},
		Switches: []string{"-Dzookeeper.DigestAuthenticationProvider.superDigest=" + userDigest},
		Each: func(s *cluster.Server, settings map[string]string) {
			settings["server.4"] = ""
			if s.ID == 4 {
				settings["server.4"] = peerPorts(s) + ":observer"
			}
		},
	})
	writes := 0
	// change sends a reconfig, and waits until every server accepts writes and shows the
	// new membership. It returns the text of that membership.
	change := func(joining, leaving string) string {
		t.Helper()
		harness.AwaitLeader(t, c)
		admin := harness.Connect(t, c.Servers[0])
		admin.Want(wire.NoAuth, rawclient.Reconfig(joining, leaving))
		admin.OK(rawclient.Auth("digest", userSecret))
		// If the change ends a server's role, Apache closes the connection and the reply is
		// lost, so a connection error is allowed here.
		if frames, err := admin.Do(rawclient.Reconfig(joining, leaving)); err == nil && frames[0].Code != wire.OK {
			t.Fatalf("reconfig +%s -%s gave %d", joining, leaving, frames[0].Code)
		}
		var text string
		for _, s := range c.Servers {
			writes++
			harness.Eventually(t, fmt.Sprint(s, " takes a write and shows the change"), func() bool {
				conn, err := rawclient.Dial(s.Addr(), rawclient.NewSession(harness.LongSession))
				if err != nil {
					return false
				}
				defer conn.Close()
				frames, err := conn.Do(create(fmt.Sprint("/w", writes), ""), get("/zookeeper/config"))
				if err != nil {
					return false
				}
				r := wire.NewReader(frames[1].Body)
				text = string(r.Buf())
				return strings.Contains(text, joining) && !strings.Contains(text, "server."+leaving+"=")
			})
		}
		return text
	}
	wantMode := func(s *cluster.Server, mode cluster.Mode) {
		t.Helper()
		harness.Eventually(t, fmt.Sprint(s, " is ", mode), func() bool { status, _ := s.Status(); return status.Mode == mode })
	}

	change(memberLine(c.Servers[3], "participant"), "")
	for range 2 {
		leader := harness.AwaitLeader(t, c)
		change("", strconv.Itoa(leader.ID))
		wantMode(leader, cluster.Follower)
		change(memberLine(leader, "observer"), "")
		wantMode(leader, cluster.Observer)
		change(memberLine(leader, "participant"), "")
		wantMode(leader, cluster.Follower)
	}

	// Once servers 3 and 4 have left, servers 1 and 2 must form a quorum alone, even after each
	// is restarted with the implementation, zooid or Apache, that the other ran.
	text := change("", "3")
	change("", "4")
	for _, s := range c.Servers {
		harness.Check(t, s.Stop())
	}
	cfg, err := os.ReadFile(c.Servers[0].ConfigFile())
	harness.Check(t, err)
	if strings.Contains(string(cfg), "server.1") || !strings.Contains(string(cfg), "zoo.cfg.dynamic.") || strings.Count(text, "participant") != 3 {
		t.Errorf("zoo.cfg is %s after %s", cfg, text)
	}
	harness.Check(t, c.Servers[0].StartAs(kinds[1]))
	harness.Check(t, c.Servers[1].StartAs(kinds[0]))
	last := harness.Connect(t, harness.AwaitLeader(t, c))
	for i := range writes {
		last.OK(get(fmt.Sprint("/w", i+1)))
	}
	last.OK(rawclient.Auth("digest", userSecret))
	last.Want(wire.BadArguments, rawclient.Reconfig("", "1"))
	last.Want(wire.NewConfigNoQuorum, rawclient.Reconfig(memberLine(c.Servers[2], "participant")+","+memberLine(c.Servers[3], "participant"), ""))
}

// testWeightedQuorum gives server 1 most of the voting weight, so that a quorum needs
// server 1 and no other voter.
func testWeightedQuorum(t *testing.T, kinds []cluster.Kind) {
	c, _ := harness.Start(t, cluster.Options{Voters: kinds, Settings: map[string]string{"group.1": "1:2:3", "weight.1": "3", "weight.3": "0"}})
	harness.Connect(t, c.Servers[2]).OK(create("/all", ""))
	if out, code := c.Zooid("status", "--json", "--server", c.ConnectString()); !strings.Contains(strings.Join(strings.Fields(out), ""), `"safeToStop":false`) {
		t.Errorf("status exits with %d, and thinks that any server can be spared: %s", code, out)
	}
	c.Servers[0].Kill()
	for _, s := range c.Servers[1:] {
		harness.Eventually(t, "a majority by number stops serving", func() bool { _, err := s.Status(); return err != nil })
	}
	c.Servers[1].Kill()
	harness.Check(t, c.Servers[0].Start())
	harness.AwaitLeader(t, c)
	harness.Connect(t, c.Servers[2]).OK(get("/all"), create("/heavy", ""))
}

// testSeveralAddresses lists two addresses for each peer: a first one on which nothing
// listens, and a second one that works.
func testSeveralAddresses(t *testing.T, kinds []cluster.Kind) {
	c := cluster.ForTest(t, cluster.Options{Voters: kinds, Switches: []string{"-Dzookeeper.multiAddress.enabled=true"}})
	for _, s := range c.Servers {
		s.Kill()
		lines := map[string]string{}
		for _, peer := range c.Servers {
			spare := 0
			if peer != s {
				spare = 2
			}
			lines[fmt.Sprint("server.", peer.ID)] = fmt.Sprintf("%s:%d|%s", peer.SpareAddr(spare), peer.SparePort(spare+1), peerPorts(peer))
			// Apache picks one of a peer's addresses by pinging its host, and may keep dialling the dead port.
			if peer != s && s.Kind() == cluster.Apache {
				lines[fmt.Sprint("server.", peer.ID)] = peerPorts(peer)
			}
		}
		harness.Check(t, s.Configure(lines))
	}
	for _, s := range c.Servers {
		harness.Check(t, s.Start())
	}
	leader := harness.AwaitLeader(t, c)
	harness.Connect(t, leader).OK(create("/before", ""))
	leader.Kill()
	harness.Connect(t, harness.AwaitLeader(t, c)).OK(get("/before"), create("/after", ""))
}

func TestAServerFollowsAReconfigToNewPorts(t *testing.T) {
	t.Parallel()
	c, leader := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: map[string]string{"reconfigEnabled": "true", "skipACL": "yes"}})
	others := c.VotersBut(leader)
	admin := harness.Connect(t, others[0])
	admin.OK(rawclient.GetData("/zookeeper/config", true))
	admin.OK(rawclient.Reconfig(fmt.Sprintf("server.%d=%s:%d;%s", leader.ID, leader.SpareAddr(0), leader.SparePort(1), leader.SpareAddr(2)), ""))
	admin.WantEvents(event(wire.NodeDataChanged, "/zookeeper/config"))
	others[1].Kill()
	harness.Eventually(t, "the new client port serves", func() bool {
		conn, err := rawclient.Dial(leader.SpareAddr(2), rawclient.NewSession(harness.LongSession))
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
	if _, err := leader.Word("ruok"); err == nil {
		t.Error("the old client port is still open")
	}
}
