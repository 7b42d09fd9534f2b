package cli

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/tools/probe"
)

// checkRisk probes the voters of the proposed membership, and returns an error if so many
// are down that the change would be dangerous.
func (j *job) checkRisk(ctx context.Context, now *quorum.Membership, change client.MembershipChange) error {
	var leaving []string
	for _, id := range change.Remove {
		leaving = append(leaving, strconv.FormatInt(id, 10))
	}
	// Parse the change with permissive settings. If the servers' settings are stricter, the
	// servers refuse the change themselves.
	lenient := &config.Config{MultiAddress: true}
	next, err := config.Change{Joining: strings.Join(change.Add, ","), Leaving: strings.Join(leaving, ",")}.Apply(now, 0, lenient)
	if err != nil {
		return fmt.Errorf("%w: %w", client.ErrBadArguments, err)
	}
	opts, err := j.conn.options()
	if err != nil {
		return err
	}
	up := make([]bool, len(next.Members))
	var asking sync.WaitGroup
	for i, line := range next.Members {
		if line.Observer {
			continue
		}
		// If a member stays on the same host, probe the ports in its old server line. The
		// member listens on those ports until the change is made.
		if old, listed := now.Find(line.ID); listed && sameHost(old, line) {
			line = old
		}
		asking.Go(func() { up[i] = probe.Up(ctx, line, opts.TLS) })
	}
	asking.Wait()
	var down []int64
	for i, line := range next.Members {
		if !up[i] && !line.Observer {
			down = append(down, line.ID)
		}
	}
	return riskOf(now, next, down)
}

func sameHost(a, b quorum.Member) bool {
	hostA, _, _ := net.SplitHostPort(a.QuorumAddrs()[0])
	hostB, _, _ := net.SplitHostPort(b.QuorumAddrs()[0])
	return hostA == hostB
}

// riskOf returns an error if the proposed membership, `next`, could not survive one more
// failure. The parameter `now` is the current membership, and `down` lists the proposed
// voters that are down.
//
// There are two exceptions. A change is allowed if every proposed voter is up, however small
// the ensemble. A change is also allowed if it neither removes a voter nor adds a voter that
// is down, because it cannot make matters worse.
func riskOf(now, next *quorum.Membership, down []int64) error {
	addsDown := slices.ContainsFunc(down, func(id int64) bool {
		old, _ := now.Find(id)
		line, _ := next.Find(id)
		return !now.IsVoter(id) || !sameHost(old, line)
	})
	losesVoter := slices.ContainsFunc(now.Members, func(m quorum.Member) bool { return !m.Observer && !next.IsVoter(m.ID) })
	fragile := slices.ContainsFunc(next.Members, func(failed quorum.Member) bool {
		return !next.Quorum(func(id int64) bool { return id != failed.ID && !slices.Contains(down, id) })
	})
	if !fragile || len(down) == 0 || !addsDown && !losesVoter {
		return nil
	}
	var names []string
	for _, id := range down {
		names = append(names, fmt.Sprint("server.", id))
	}
	return fmt.Errorf("after this change only %d of %d voters would be up, so no failure could be survived\n"+
		"down, not ready or out of reach from here: %s\nnothing was changed; start or remove those first, or add --force",
		next.Voters()-len(down), next.Voters(), strings.Join(names, ", "))
}
