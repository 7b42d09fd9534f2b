//go:build interop

// Package differential sends the same random sequences of requests, called programs, to
// Apache ZooKeeper and to zooid, and checks that both send back the same frames. Each
// program is generated from a seed.
package differential

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
)

// enoughPrograms is the number of programs (random sequences of requests) that it takes to
// cover every opcode, error code and event type.
const enoughPrograms = 12

var (
	firstSeed = flag.Uint64("seed", 1, "the first program's seed")
	programs  = flag.Uint64("programs", enoughPrograms, "how many programs to run")
)

func TestStandalone(t *testing.T) { runPrograms(t, 1) }

func TestThroughFollowers(t *testing.T) { runPrograms(t, 3) }

// This tests the comparison itself. If it ignored too many differences, the other tests
// would always pass.
func TestServerThatSkipsACLsIsCaught(t *testing.T) {
	strict := newTarget(t, start(t, cluster.Zooid, 1))
	lax := newTarget(t, start(t, cluster.Zooid, 1, "-Dzookeeper.skipACL=yes"))
	if compare(strict, lax, generate(1, false)) == nil {
		t.Error("a server that checks no ACL agreed with one that does")
	}
}

func runPrograms(t *testing.T, servers int) {
	apache, zooid := start(t, cluster.Apache, servers), start(t, cluster.Zooid, servers)
	want, got := newTarget(t, apache), newTarget(t, zooid)
	for seed := *firstSeed; seed < *firstSeed+*programs; seed++ {
		if err := compare(want, got, generate(seed, servers > 1)); err != nil {
			t.Fatalf("seed %d: %v\nreplay: go test -tags interop ./test/differential -run %s -seed %d -programs %d",
				seed, err, t.Name(), *firstSeed, seed-*firstSeed+1)
		}
	}
	if *programs >= enoughPrograms {
		checkCoverage(t, want.seen)
	}
}

func start(t *testing.T, kind cluster.Kind, servers int, switches ...string) *cluster.Cluster {
	return cluster.ForTest(t, cluster.Options{
		Voters:   kind.Times(servers),
		Settings: map[string]string{"extendedTypesEnabled": "true", "forceSync": "no"},
		// Put off the deletion of containers and TTL znodes for a day. It runs on a timer, so it
		// would happen at different steps on Apache and on zooid.
		Switches: append(switches, "-Dznode.container.checkIntervalMs=86400000"),
	})
}

// compare runs each step on both Apache and zooid, and stops at the first difference.
func compare(want, got *target, program []step) error {
	for i, s := range program {
		wantLines, err := want.run(s)
		if err != nil {
			return fmt.Errorf("step %d on the reference: %w\n%v", i, err, s)
		}
		gotLines, err := got.run(s)
		if err != nil {
			return fmt.Errorf("step %d: %w\n%v", i, err, s)
		}
		if !slices.Equal(wantLines, gotLines) {
			return fmt.Errorf("step %d differs (- Apache, + zooid)\n%v\n%s", i, s, diff(wantLines, gotLines))
		}
	}
	return nil
}

// diff shows the common lines and the first few that follow on each side.
func diff(want, got []string) string {
	var b strings.Builder
	for len(want) > 0 && len(got) > 0 && want[0] == got[0] {
		fmt.Fprintf(&b, "  %s\n", want[0])
		want, got = want[1:], got[1:]
	}
	for _, line := range want[:min(3, len(want))] {
		fmt.Fprintf(&b, "- %s\n", line)
	}
	for _, line := range got[:min(3, len(got))] {
		fmt.Fprintf(&b, "+ %s\n", line)
	}
	return b.String()
}

// coverage counts the successful operations, the reply codes and the event types that a
// server has sent.
type coverage struct {
	succeeded map[wire.Op]int
	codes     map[wire.Code]int
	events    map[wire.EventType]int
}

// checkCoverage fails the test if some opcode, error code or event type never occurred, because
// the random requests would then prove too little.
func checkCoverage(t *testing.T, seen coverage) {
	t.Logf("successes by opcode %v\nreplies by code %v\nevents by type %v", seen.succeeded, seen.codes, seen.events)
	for _, op := range []wire.Op{
		wire.OpCloseSession, wire.OpCreate, wire.OpDelete, wire.OpExists, wire.OpGetData, wire.OpSetData,
		wire.OpGetACL, wire.OpSetACL, wire.OpGetChildren, wire.OpSync, wire.OpPing, wire.OpGetChildren2,
		wire.OpMulti, wire.OpCreate2, wire.OpCheckWatches, wire.OpRemoveWatches, wire.OpCreateContainer,
		wire.OpCreateTTL, wire.OpMultiRead, wire.OpAuth, wire.OpSetWatches, wire.OpSASL, wire.OpGetEphemerals,
		wire.OpGetAllChildrenNumber, wire.OpSetWatches2, wire.OpAddWatch, wire.OpWhoAmI,
	} {
		if seen.succeeded[op] == 0 {
			t.Errorf("opcode %d never succeeded", op)
		}
	}
	for _, code := range []wire.Code{
		wire.MarshallingError, wire.Unimplemented, wire.BadArguments, wire.NoNode, wire.NoAuth, wire.BadVersion,
		wire.NoChildrenForEphemerals, wire.NodeExists, wire.NotEmpty, wire.InvalidACL, wire.AuthFailed,
		wire.NoWatcher, wire.ReconfigDisabled,
	} {
		if seen.codes[code] == 0 {
			t.Errorf("no reply had code %d", code)
		}
	}
	for event := wire.NodeCreated; event <= wire.NodeChildrenChanged; event++ {
		if seen.events[event] == 0 {
			t.Errorf("no event had type %d", event)
		}
	}
}
