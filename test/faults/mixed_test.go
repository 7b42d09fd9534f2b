//go:build interop

package faults

import (
	"flag"
	"fmt"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

var mixedRounds = flag.Int("mixed-rounds", 6, "faults for each ensemble with Apache servers; 14 is each under each kind of leader")

func inBothMixes(t *testing.T, test func(*testing.T, []cluster.Kind)) {
	for _, kinds := range [][]cluster.Kind{
		{cluster.Zooid, cluster.Zooid, cluster.Apache},
		{cluster.Apache, cluster.Apache, cluster.Zooid},
	} {
		t.Run(fmt.Sprint(kinds), func(t *testing.T) {
			t.Parallel()
			test(t, kinds)
		})
	}
}

func TestMixedLinearizableThroughFaults(t *testing.T) {
	inBothMixes(t, func(t *testing.T, kinds []cluster.Kind) {
		testLinearizable(t, kinds, *mixedRounds, cluster.Zooid, cluster.Apache)
	})
}

func TestMixedDeposedLeaderGivesNoStaleRead(t *testing.T) { inBothMixes(t, testEachDeposal) }
