package sim

import (
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Reconfigure asks for a whole new membership.
func (c *Client) Reconfigure(members ...quorum.Member) *Call {
	text := strings.ReplaceAll((&quorum.Membership{Members: members}).Text(), "\n", ",")
	body := wire.AppendLong(wire.AppendString(wire.AppendBuf(wire.AppendBuf(nil, nil), nil), text), int64(-1))
	return c.send(&Call{op: wire.OpReconfig}, body)
}

// reconfigure makes each server a voter, an observer or a stranger, often with
// no voter left from before, and sometimes in groups.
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

// checkMembership holds every server of a converged ensemble to the last change that committed.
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

// recoverQuorum checks that a quorum of the final membership needs no other server.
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
