package sim

import (
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Reconfigure sends a reconfig request that replaces the whole membership with the given
// members.
func (c *Client) Reconfigure(members ...quorum.Member) *Call {
	text := strings.ReplaceAll((&quorum.Membership{Members: members}).Text(), "\n", ",")
	body := wire.AppendLong(wire.AppendString(wire.AppendBuf(wire.AppendBuf(nil, nil), nil), text), int64(-1))
	return c.send(&Call{op: wire.OpReconfig}, body)
}

// reconfigure asks for a random membership, in which each server is a voter, an observer or
// not a member. Often none of the old voters remains, and sometimes the voters have groups and
// weights.
func (s *storm) reconfigure() {
	var members []quorum.Member
	grouped := s.oneIn(4)
	for _, v := range s.Servers {
		if s.oneIn(2) {
			continue
		}
		m := v.Line(s.oneIn(5))
		if grouped && !m.Observer {
			m.Grouped, m.Group, m.Weight = true, s.rng.Int64N(3), s.rng.Int64N(3)
		}
		members = append(members, m)
	}
	s.trace("reconfigure %v", members)
	s.anyClient().Reconfigure(members...)
}

// checkMembership checks that every server uses the last committed membership, and shows it in
// /zookeeper/config. The servers must have converged.
func (s *storm) checkMembership() {
	want := s.membership
	if want == "" {
		want = s.Servers[0].Status().Zab.Membership.Text()
	}
	for _, v := range s.Servers {
		shown := string(v.Tree().Data(v.Tree().Lookup([]byte(tree.ConfigPath))))
		if used := v.Status().Zab.Membership.Text(); used != want || shown != want {
			s.violate("s%d uses %q and shows %q, not %q", v.ID, used, shown, want)
		}
	}
}

// recoverQuorum cuts the power of every server, starts only a minimal quorum of the final
// membership, and checks that this quorum accepts a write.
func (s *storm) recoverQuorum() {
	members, present := s.Leader().Status().Zab.Membership, slices.Clone(s.Servers)
	for _, i := range s.rng.Perm(len(s.Servers)) {
		v := s.Servers[i]
		if members.Quorum(func(id int64) bool { return id != v.ID && slices.Contains(present, s.Servers[id-1]) }) {
			present = slices.DeleteFunc(present, func(other *Server) bool { return other == v })
		}
	}
	for _, v := range s.Servers {
		v.PowerCut()
	}
	s.awaitWrite(s.NewClient(present[0], SessionTimeout), present)
}
