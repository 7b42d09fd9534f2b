//go:build interop

package migration

import (
	"fmt"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestEveryMixWorksUnderEitherKindOfLeader(t *testing.T) {
	t.Parallel()
	for voters, observers := range map[int][]cluster.Kind{3: {zooid, apache}, 5: nil} {
		t.Run(fmt.Sprint(voters, " voters"), func(t *testing.T) {
			t.Parallel()
			e := start(t, cluster.Options{
				Voters: append(zooid.Times(1), apache.Times(voters-1)...), Observers: observers, Proxied: true,
			})
			var written []string
			for converted := 1; converted < voters; converted++ {
				if s := e.Servers[converted-1]; converted > 1 {
					harness.Check(t, s.Stop())
					e.startAs(s, zooid)
				}
				for _, kind := range []cluster.Kind{apache, zooid} {
					t.Logf("%d of %d are zooid, and %s leads", converted, voters, kind)
					e.elect(e.Voter(kind))
					written = append(written, e.write(e.Servers...)...)
					e.wantOneTree(e.Servers, written...)
					e.wantRoles(e.Voter(kind))
				}
			}
		})
	}
}

func (e ensemble) wantRoles(leader *cluster.Server) {
	e.T.Helper()
	for _, s := range e.Servers {
		want := cluster.Follower
		if s == leader {
			want = cluster.Leader
		} else if s.Observer {
			want = cluster.Observer
		}
		if status, err := s.Status(); status.Mode != want {
			e.T.Fatalf("%v is %q, %v; want %s", s, status.Mode, err, want)
		}
	}
}
