package accidents

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestFourConnectedMembersServeWhileTheLeaderReachesOneOfThem(t *testing.T) {
	t.Parallel()
	// The highest id wins an election among equal histories, so it matters which follower
	// the old leader can still reach.
	for name, fourth := range map[string]int{"the lowest id": 0, "the highest id": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts := zooids(5)
			// Make initLimit two minutes, so that the test fails if a server recovers only by
			// waiting for that timeout.
			opts.Proxied, opts.Settings = true, map[string]string{"initLimit": "480"}
			e := launch(t, opts)
			e.write(10)
			old := e.Leader()
			four := e.VotersBut(old)
			three := slices.Delete(slices.Clone(four), fourth, fourth+1)

			e.Network.Split([]*cluster.Server{old}, three)
			e.Eventually("one of the four leads", func() bool { return slices.ContainsFunc(four, (*cluster.Server).Leads) })
			e.wantNothingLost(three...)

			e.Network.Heal()
			e.wantNothingLost(e.Servers...)
			harness.Check(t, e.Alarms())
		})
	}
}

func electionAddr(s *cluster.Server) string {
	_, addr := s.PeerAddrs()
	return addr
}

func TestEachUnreachablePeerIsNamedInAWarning(t *testing.T) {
	// A DNS name cannot have an empty label, so Go's own resolver rejects this name
	// without sending a query.
	const misspelt = "zk2..invalid"
	t.Setenv("GODEBUG", "netdns=go")
	opts := zooids(3)
	opts.Each = func(_ *cluster.Server, settings map[string]string) {
		_, ports, _ := strings.Cut(settings["server.2"], ":")
		settings["server.2"] = misspelt + ":" + ports
	}
	e := prepare(t, opts)
	s := e.Servers[0]
	_, port, err := net.SplitHostPort(electionAddr(e.Servers[1]))
	harness.Check(t, err)

	e.start(s)
	for _, phrases := range [][]string{
		{"server=2", net.JoinHostPort(misspelt, port), "no such host"},
		{"server=3", electionAddr(e.Servers[2]), "connection refused"},
	} {
		warnings := func() []string { return logged(s, "WARN", "cannot reach a peer", phrases[0]) }
		e.Eventually("a warning names "+phrases[0], func() bool { return len(warnings()) > 0 })
		if got := warnings(); len(got) != 1 || !harness.ContainsAll(got[0], phrases...) {
			t.Errorf("got %q, want one warning with %q", got, phrases)
		}
	}
}

func TestTwoServersWithTheSameMyidAreNamedInAWarning(t *testing.T) {
	t.Parallel()
	for name, running := range map[string]int{"alone": 2, "beside a third": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Server 2 is given the myid 3. All servers share one host, so it can bind its own
			// ports only if its zoo.cfg lists those ports for server 3.
			opts := zooids(3)
			opts.Each = func(s *cluster.Server, settings map[string]string) {
				if s.ID == 2 {
					settings["server.2"], settings["server.3"] = settings["server.3"], settings["server.2"]
				}
			}
			e := prepare(t, opts)
			twin, original := e.Servers[1], e.Servers[2]
			harness.Check(t, os.WriteFile(filepath.Join(twin.DataDir(), "myid"), []byte("3\n"), 0o644))
			servers := []*cluster.Server{original, twin, e.Servers[0]}[:running]

			e.start(servers...)
			phrases, id := []string{"WARN", "same myid", electionAddr(twin), electionAddr(original)}, regexp.MustCompile(`[= ]3\b`)
			e.Eventually(fmt.Sprintf("a warning has the id and %q", phrases), func() bool {
				return slices.ContainsFunc(servers, func(s *cluster.Server) bool {
					return slices.ContainsFunc(logged(s, phrases...), id.MatchString)
				})
			})
		})
	}
}
