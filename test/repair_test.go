package test

import (
	"bytes"
	"errors"
	"flag"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// With the default value, the paths of one session's ephemeral znodes add up to 1.9 MB, which
// is more than jute.maxbuffer.
var ephemerals = flag.Int("ephemerals", 30_000, "nodes of each huge session")

// flipBit flips one bit of the given text in each of the server's files that contains the text
// and whose name matches the pattern. It returns the damaged contents by file name.
func flipBit(t *testing.T, s *cluster.Server, pattern, text string) map[string][]byte {
	t.Helper()
	damaged := map[string][]byte{}
	for _, path := range s.Files(pattern) {
		content, err := os.ReadFile(path)
		harness.Check(t, err)
		if at := bytes.Index(content, []byte(text)); at >= 0 {
			content[at] ^= 1
			harness.Check(t, os.WriteFile(path, content, 0o644))
			damaged[filepath.Base(path)] = content
		}
	}
	if len(damaged) == 0 {
		t.Fatalf("no %s of %v holds %q", pattern, s, text)
	}
	return damaged
}

func TestDamagedMemberIsRepairedAndKeepsItsFiles(t *testing.T) {
	t.Parallel()
	const precious = "precious data"
	for _, kind := range []string{"log", "snapshot"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			servers, leader := ensemble(t, 3)
			victim, c := servers.VotersBut(leader)[0], harness.Connect(t, leader)
			c.OK(create("/precious", precious))
			if kind == "snapshot" {
				// Wipe the follower that will be damaged, so that it receives the data as a snapshot.
				// It then has no log from which it could recover the damaged znode.
				victim.Kill()
				harness.Wipe(t, victim)
				harness.Check(t, victim.Start())
				harness.AwaitLeader(t, servers)
			}
			fill(harness.Connect(t, victim), "/later", 100, wire.Persistent)
			harness.Check(t, victim.Stop())
			damaged := flipBit(t, victim, kind+".*", precious)
			c.OK(create("/missed", ""))

			harness.Check(t, victim.Start())
			harness.AwaitLog(t, victim, "the data is damaged")
			harness.AwaitLeader(t, servers)
			want := wantOneTree(t, servers.Servers)
			if got := want["/precious"].Data; got != precious {
				t.Errorf("the node holds %q", got)
			}
			for name, content := range damaged {
				harness.AwaitLog(t, victim, name)
				kept, err := os.ReadFile(filepath.Join(victim.DataDir(), "version-2", "zooid-kept-1."+name))
				if err != nil || !bytes.Equal(kept, content) {
					t.Errorf("%s was not kept as it was: %v", name, err)
				}
			}

			// Check that the repair survives a restart, and that the repaired server counts
			// towards a quorum again.
			victim.Kill()
			leader.Kill()
			harness.Check(t, victim.Start())
			harness.AwaitLeader(t, servers)
			wantTree(t, victim, want)
		})
	}
}

func TestPeerPortThatIsTakenAtFirstIsBoundLater(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	late := servers.VotersBut(leader)[0]
	quorum, election := late.PeerAddrs()
	for _, addr := range []string{quorum, election} {
		late.Kill()
		squatter, err := net.Listen("tcp", addr)
		harness.Check(t, err)
		defer squatter.Close()
		// The process that holds the port could be an Apache server on the same directory, and
		// Apache does not lock its directory. zooid must therefore write no file until it has
		// bound its ports.
		harness.Wipe(t, late)
		harness.Check(t, late.Start())
		harness.AwaitLog(t, late, addr+": bind")
		if files := late.Files("*"); len(files) > 0 {
			t.Errorf("it wrote %v before it had its ports", files)
		}

		squatter.Close()
		harness.AwaitLeader(t, servers)
		harness.Connect(t, late).OK(set("/", addr))
		probe, err := net.Dial("tcp", addr)
		harness.Check(t, err)
		probe.Close()
	}
}

func TestPeersThatAreNotThereYetAreFoundLater(t *testing.T) {
	t.Parallel()
	// Of two servers, the one with the higher id opens the election connection that is
	// kept, so both orders of starting need a test.
	for name, order := range map[string][]int{"lowest id first": {0, 1, 2}, "highest id first": {2, 1, 0}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers, _ := ensemble(t, 3)
			for _, s := range servers.Servers {
				s.Kill()
			}
			first := servers.Servers[order[0]]
			harness.Check(t, first.Start())
			harness.Eventually(t, "the first server runs alone", func() bool {
				_, err := first.Status()
				return errors.Is(err, cluster.ErrNotServing)
			})
			for _, i := range order[1:] {
				harness.Check(t, servers.Servers[i].Start())
				harness.AwaitLeader(t, servers)
				harness.Connect(t, servers.Servers[i]).OK(set("/", "found"))
			}
			wantOneTree(t, servers.Servers)
		})
	}
}

func TestHugeSessionsCloseAndExpire(t *testing.T) {
	const timeout = 4 * time.Second
	servers, leader := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: usualTimeouts()})
	follower := servers.VotersBut(leader)[0]
	wantNoElection := forbidElections(t, servers.Servers)
	var watchers []*harness.Client
	for _, s := range servers.Servers {
		watchers = append(watchers, harness.Connect(t, s))
	}
	awaitEmpty := func(parent string) {
		for _, w := range watchers {
			harness.Eventually(t, parent+" is empty", func() bool {
				stat := w.OK(rawclient.Sync(), get(parent)).Stat()
				return stat.NumChildren == 0 && stat.Pzxid > stat.Czxid
			})
		}
	}
	timed := func(what string, do func()) {
		began := time.Now()
		do()
		t.Logf("%s: %v", what, time.Since(began).Round(time.Millisecond))
	}

	closer := harness.Connect(t, follower)
	timed("creating", func() { fill(closer, "/closed", *ephemerals, wire.Ephemeral) })
	timed("closing", func() {
		closer.OK(rawclient.CloseSession())
		awaitEmpty("/closed")
	})
	fill(harness.Dial(t, follower, rawclient.NewSession(timeout)), "/expired", *ephemerals, wire.Ephemeral)
	timed("expiring, with a timeout of "+timeout.String(), func() { awaitEmpty("/expired") })
	wantNoElection()

	want := wantOneTree(t, servers.Servers)
	for _, s := range servers.Servers {
		s.Kill()
	}
	timed("restarting", func() {
		for _, s := range servers.Servers {
			harness.Check(t, s.Start())
		}
		harness.AwaitLeader(t, servers)
	})
	for _, s := range servers.Servers {
		wantTree(t, s, want)
		if kept := s.Files("zooid-kept-*"); len(kept) > 0 {
			t.Errorf("%v could not read %v", s, kept)
		}
	}
}

func TestStoppedLeaderFailsNoRequestOnOtherServers(t *testing.T) {
	servers, leader := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: usualTimeouts()})
	for range size(5) {
		load := startPressure(t, servers.VotersBut(leader), 2)
		load.awaitProgress()
		harness.Check(t, leader.Stop())
		load.awaitProgress()
		load.stop()
		harness.Check(t, leader.Start())
		leader = harness.AwaitLeader(t, servers)
	}
	wantOneTree(t, servers.Servers)
}
