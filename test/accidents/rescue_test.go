package accidents

import (
	"maps"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// inEachFork runs test once for each way of splitting an ensemble's history.
func inEachFork(t *testing.T, test func(fork)) {
	t.Parallel()
	for name, newFork := range map[string]func(*testing.T) fork{
		"one was rolled back":      forkByRollback,
		"two were wiped":           func(t *testing.T) fork { return forkByWipe(t, 5) },
		"grown in the wrong order": forkByGrowth,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFork(t))
		})
	}
}

// rescueFrom follows the documented procedure that makes the whole ensemble adopt the
// data of the chosen server. It returns the files that each server had before.
func (e *ensemble) rescueFrom(chosen *cluster.Server) map[*cluster.Server]files {
	e.T.Helper()
	e.stop(e.Servers...)
	before := map[*cluster.Server]files{}
	for _, s := range e.Servers {
		before[s] = e.history(s)
	}
	e.zooid("rescue", "--yes", chosen.ConfigFile())
	e.start(chosen)
	e.wantNotReady(chosen)
	e.start(e.VotersBut(chosen)...)
	return before
}

// wantListedAsKept checks that "zooid inspect log --kept" shows the given znodes in the
// server's kept files, its copies of what was removed from its history.
func (e *ensemble) wantListedAsKept(s *cluster.Server, nodes []string) {
	e.T.Helper()
	if out := e.zooid("inspect", "log", "--kept", s.DataDir()); !harness.ContainsAll(out, nodes...) {
		e.T.Fatalf("the kept files of %v do not list all of %v:\n%s", s, nodes, out)
	}
}

func TestRescueMakesEveryMemberAdoptTheOutsidersData(t *testing.T) {
	inEachFork(t, func(f fork) {
		f.wantOutsiderStaysOut()
		before := f.rescueFrom(f.outsider)
		f.wantNodes(f.acked, f.theirs, f.Servers...)
		for _, s := range f.VotersBut(f.outsider) {
			f.wantKept(s, before[s])
			f.wantListedAsKept(s, f.theirs)
		}

		f.restart(f.Servers...)
		f.wantNothingLost(f.Servers...)
	})
}

func TestDiscardMakesTheOutsiderCopyTheLeader(t *testing.T) {
	inEachFork(t, func(f fork) {
		s := f.outsider
		before := f.wantOutsiderStaysOut()
		f.stop(s)

		all := f.read(s.Files("*"))
		if out, _ := f.Zooid("discard", s.ConfigFile()); !harness.ContainsAll(out, "--yes") {
			f.T.Fatalf("zooid discard does not ask for --yes:\n%s", out)
		}
		if !maps.Equal(all, f.read(s.Files("*"))) {
			f.T.Fatal("the files changed without --yes")
		}

		f.zooid("discard", "--yes", s.ConfigFile())
		f.start(s)
		f.wantNodes(f.theirs, f.own, f.Servers...)
		f.wantStaysOutMetric(s, 0)
		f.wantKept(s, before)
		f.wantListedAsKept(s, f.own)

		// Check that the server counts towards a quorum again.
		others := f.VotersBut(s)
		f.stop(others[0], others[1], s)
		f.start(others[0], s)
		f.wantNodes(f.theirs, f.own, others[0], s)
	})
}
