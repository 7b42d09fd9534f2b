package zab

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// roster is a Node's knowledge of who is in the ensemble.
//
// Invariant: while a change may have committed and is not known to have, every
// decision needs a quorum of both memberships. Otherwise the old servers and the
// new could each have a leader.
type memberships struct {
	// members has committed. next, unless nil, is a newer one that was proposed.
	members, next *quorum.Membership
	self          quorum.Member
	// text is that of members, which every notification carries.
	text []byte
	// drafted means that a peer's next makes a voter of this observer, which gets
	// no proposals. It then votes and follows until a leader has had its say.
	pendingVoter bool
	// saving counts the writes of the two that are not yet durable.
	saving int
}

// quorum reports whether the servers that agree may decide.
func (r *memberships) isQuorum(agrees func(id int64) bool) bool {
	return r.members.Quorum(agrees) && (r.next == nil || r.next.Quorum(agrees))
}

func (r *memberships) find(id int64) (quorum.Member, bool) {
	m, listed := r.members.Find(id)
	if !listed && r.next != nil {
		return r.next.Find(id)
	}
	return m, listed
}

func (r *memberships) isVoter(id int64) bool {
	return r.members.IsVoter(id) || r.next != nil && r.next.IsVoter(id)
}

func (r *memberships) newest() *quorum.Membership {
	if r.next != nil {
		return r.next
	}
	return r.members
}

// reached returns the highest value that a quorum has got to, or floor.
func quorumReached[T ~int64](r *memberships, floor T, progress func(id int64) T) T {
	for _, m := range [...]*quorum.Membership{r.members, r.next} {
		for i := 0; m != nil && i < len(m.Members); i++ {
			if v := progress(m.Members[i].ID); v > floor && r.isQuorum(func(id int64) bool { return progress(id) >= v }) {
				floor = v
			}
		}
	}
	return floor
}

// Membership returns the one that has committed, and whether a change is under way.
func (n *Node) Membership() (m *quorum.Membership, changing bool) { return n.members, n.next != nil }

// meet brings the contacts and this server's own line up to date.
func (n *Node) updateContacts() {
	if own, listed := n.find(n.opts.ID); listed {
		n.self = own
	}
	// A server that is not listed follows, so that it can be made a voter.
	own, _ := n.members.Find(n.opts.ID)
	n.self.Observer = own.Observer && !n.pendingVoter && !n.isVoter(n.opts.ID)
	for _, m := range slices.Concat(n.newest().Members, n.members.Members) {
		if c := n.contact(m.ID); c != nil {
			c.addrs = m.ElectionAddrs()
		} else if m.ID != n.opts.ID {
			n.contacts = append(n.contacts, &contact{id: m.ID, addrs: m.ElectionAddrs()})
		}
	}
}

// setRoster queues the write behind the txns so far, and ahead of all later ones.
func (n *Node) setMemberships(members, next *quorum.Membership) {
	if next != nil && next.Version <= members.Version {
		next = nil
	}
	if members == n.members && next == n.next {
		return
	}
	changed := members != n.members
	n.members, n.next = members, next
	if changed {
		n.text = []byte(members.Text())
	}
	n.updateContacts()
	n.saving++
	n.opts.Memberships.Save(n.self, members, next, func() { n.saving-- })
	if changed {
		n.opts.Logger.Info("the membership has changed", "version", txn.Zxid(members.Version), "voters", members.Voters(), "servers", len(members.Members))
		n.opts.Memberships.Changed(n.self)
	}
}

// newer returns the membership in a peer's text, if it is later than the committed one.
func (n *Node) parseIfNewer(text []byte) *quorum.Membership {
	if n.opts.Memberships == nil || len(text) == 0 || bytes.Equal(text, n.text) {
		return nil
	}
	m, version, err := n.opts.Memberships.Parse(text)
	if err != nil && version > n.members.Version {
		n.stopAtUnreadable(err)
	}
	if err != nil || m.Version <= n.members.Version {
		return nil
	}
	return m
}

// stopAtUnreadable ends the server, which could otherwise count a quorum of voters
// that have been replaced. Until then it acknowledges nothing more, and does not vote.
func (n *Node) stopAtUnreadable(cause error) {
	n.saving++
	n.opts.Memberships.Fail(fmt.Errorf("the ensemble has a newer membership, which this server cannot read: %w; "+
		"run Apache ZooKeeper here until a reconfig has changed that line", cause))
}

// learn takes over a membership that another server knows to have committed.
func (n *Node) learnCommitted(m *quorum.Membership) {
	if m != nil && m.Version > n.members.Version {
		n.setMemberships(m, n.next)
	}
}

// expect notes a change that this server's leader has proposed. A leader has one
// open at a time, so an earlier one of that history has committed.
func (n *Node) noteProposed(m *quorum.Membership) {
	if m != nil && m.Version > n.newest().Version {
		n.setMemberships(n.newest(), m)
	}
}

// proposed returns the text of the membership that a txn proposes, or nil.
func proposedMembership(payload []byte) []byte {
	var x txn.Txn
	if txn.TypeOf(payload) != wire.OpReconfig || x.Decode(payload) != nil {
		return nil
	}
	return x.Changes[0].Data
}

// review precedes an election. It finds the change that is in this server's
// history, or drops one that never got there.
func (n *Node) recoverPendingChange() {
	if n.opts.Memberships == nil {
		return
	}
	for _, c := range n.contacts {
		n.learnCommitted(c.newerMembership)
	}
	next := n.next
	// One of an earlier epoch came with NEWLEADER, and an Apache leader may have no txn for it.
	if next != nil && txn.Zxid(next.Version).Counter() != 0 && txn.Zxid(next.Version).Epoch() >= n.epochs.Current() {
		next = nil
	}
	// Version 0 is an operator's list, which overrules the data's.
	var logged *quorum.Membership
	if n.members.Version != 0 {
		logged = n.parseIfNewer(n.loggedMembership())
	}
	if logged != nil {
		next = logged
		if n.next != nil && n.next.Version == logged.Version {
			next = n.next
		}
	}
	n.setMemberships(n.members, next)
}

func (n *Node) loggedMembership() []byte {
	for _, payload := range slices.Backward(n.log.Between(n.state.Applied(), n.log.Last())) {
		if text := proposedMembership(payload); text != nil {
			return text
		}
	}
	return n.opts.Memberships.Applied()
}
