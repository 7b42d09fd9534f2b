//go:build interop

package test

import (
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

// inBothMixes runs test on two ensembles of n servers in which zooid and Apache
// alternate. The server with the highest id is elected first, so zooid leads in one
// ensemble and Apache in the other.
func inBothMixes(t *testing.T, n int, test func(*testing.T, []cluster.Kind)) {
	alternating := []cluster.Kind{cluster.Zooid, cluster.Apache, cluster.Zooid, cluster.Apache, cluster.Zooid}
	for first := range 2 {
		t.Run(string(alternating[first]), func(t *testing.T) { test(t, alternating[first:first+n]) })
	}
}

func TestMixedReconfig(t *testing.T)         { inBothMixes(t, 4, testReconfig) }
func TestMixedGroups(t *testing.T)           { inBothMixes(t, 3, testWeightedQuorum) }
func TestMixedSeveralAddresses(t *testing.T) { inBothMixes(t, 3, testSeveralAddresses) }
func TestMixedLocalSessions(t *testing.T)    { inBothMixes(t, 3, testLocalSessions) }
