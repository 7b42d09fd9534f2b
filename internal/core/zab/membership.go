package zab

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// memberships is what a Node knows about who is in the ensemble.
//
// Invariant: while a change is proposed and not known to have committed, every decision needs
// a quorum of both the old membership and the new. Otherwise each could elect its own leader.
type memberships struct {
	// members is the latest membership that is known to have committed.
	members *quorum.Membership
	// next is a newer membership that has been proposed, or nil.
	next *quorum.Membership
	self quorum.Member
	// text is the committed membership in text form. It is cached because every notification
	// carries it.
	text []byte
	// pendingVoter means that this server is an observer, and has heard in an election that a
	// proposed membership makes it a voter. Observers get no proposals, so it cannot know
	// whether that change will commit. It acts as a voter until it has synchronized with a
	// leader.
	pendingVoter bool
	// saving counts the disk writes of the two memberships that are not durable yet.
	saving int
}

// isQuorum reports whether the servers that agree are a quorum of the committed membership,
// and also of the proposed one if there is one.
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

// quorumReached returns the highest value that a quorum has reached, where the callback
// `progress` gives each server's value. The result is never below `floor`. With acknowledged
// zxids, the result is the zxid to commit.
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

// Membership returns the committed membership, and whether a change of it is under way.
func (n *Node) Membership() (m *quorum.Membership, changing bool) { return n.members, n.next != nil }

// updateContacts brings the list of other servers (the contacts) up to date with the
// memberships. It does the same for this server's own server.N line and its role.
func (n *Node) updateContacts() {
	if own, listed := n.find(n.opts.ID); listed {
		n.self = own
	}
	// A server that is not listed acts as a follower, and not as an observer. It then gets
	// proposals, so a reconfig can make it a voter.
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

// setMemberships changes the committed and the proposed membership, and saves them. The write
// is ordered with the log: after the txns appended so far, and before all later ones.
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
		n.opts.Logger.Info("the membership has changed", "version", txn.Zxid(members.Version), "voters", members.Voters(), "servers", len(members.Members), "event", "membership")
		n.opts.Memberships.Changed(n.self)
	}
}

// parseIfNewer parses the given text as a membership, and returns it if its version is
// above that of the committed one. Otherwise, or if reconfig is off, it returns nil.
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

// stopAtUnreadable ends the server because it cannot parse a newer membership. If it went on
// with the old one, it could count a quorum among voters that have been replaced. Until the
// process has ended, n.saving stays above 0, so the server acknowledges no more txns and
// begins no new election.
func (n *Node) stopAtUnreadable(cause error) {
	n.saving++
	n.opts.Memberships.Fail(fmt.Errorf("the ensemble has a newer membership, which this server cannot read: %w; "+
		"run Apache ZooKeeper here until a reconfig has changed that line", cause))
}

// learnCommitted takes over a newer membership that another server knows to have committed. m
// may be nil.
func (n *Node) learnCommitted(m *quorum.Membership) {
	if m != nil && m.Version > n.members.Version {
		n.setMemberships(m, n.next)
	}
}

// noteProposed records a membership that the leader has proposed. m may be nil. A leader
// proposes only one change at a time, so any earlier proposal must have committed.
func (n *Node) noteProposed(m *quorum.Membership) {
	if m != nil && m.Version > n.newest().Version {
		n.setMemberships(n.newest(), m)
	}
}

// proposedMembership returns the text of the membership in a reconfig txn, or nil for any
// other txn.
func proposedMembership(payload []byte) []byte {
	var x txn.Txn
	if txn.TypeOf(payload) != wire.OpReconfig || x.Decode(payload) != nil {
		return nil
	}
	return x.Changes[0].Data
}

// recoverPendingChange runs before each election, and makes the proposed membership agree with
// the log. The two are saved separately, so after a crash or a truncation one may have a
// change that the other lacks.
func (n *Node) recoverPendingChange() {
	if n.opts.Memberships == nil {
		return
	}
	for _, c := range n.contacts {
		n.learnCommitted(c.newerMembership)
	}
	next := n.next
	// Drop the proposed membership. The code below restores it if the log has it. But keep it if
	// its version is from an earlier epoch or has counter 0: it then came with NEWLEADER, and an
	// Apache leader may have logged no txn for it.
	if next != nil && txn.Zxid(next.Version).Counter() != 0 && txn.Zxid(next.Version).Epoch() >= n.epochs.Current() {
		next = nil
	}
	// A membership of version 0 was written by an operator, and overrules the reconfigs in the
	// log.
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

// loggedMembership returns the text of the last membership in this server's history, applied
// or not.
func (n *Node) loggedMembership() []byte {
	for _, payload := range slices.Backward(n.log.Between(n.state.Applied(), n.log.Last())) {
		if text := proposedMembership(payload); text != nil {
			return text
		}
	}
	return n.opts.Memberships.Applied()
}
