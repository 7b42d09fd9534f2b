//go:build interop

package test

import (
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

// The highest id leads first, so each kind leads in one of the two mixes.
func inBothMixes(t *testing.T, n int, test func(*testing.T, []cluster.Kind)) {
	alternating := []cluster.Kind{cluster.Zooid, cluster.Apache, cluster.Zooid, cluster.Apache, cluster.Zooid}
	for first := range 2 {
		t.Run(string(alternating[first]), func(t *testing.T) { test(t, alternating[first:first+n]) })
	}
}

func TestMixedReconfig(t *testing.T)         { inBothMixes(t, 4, reconfigure) }
func TestMixedGroups(t *testing.T)           { inBothMixes(t, 3, outweigh) }
func TestMixedSeveralAddresses(t *testing.T) { inBothMixes(t, 3, useSecondAddresses) }
func TestMixedLocalSessions(t *testing.T)    { inBothMixes(t, 3, upgradeLocalSessions) }
