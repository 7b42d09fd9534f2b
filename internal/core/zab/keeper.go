package zab

import "github.com/zooid/zooid/internal/protocol/wire"

// A ClickHouse client learns a server's features once, when it connects. So ClickHouse Keeper's features
// are announced only while every voter, and so every possible leader, serves them. The leader decides
// that from what each voter ran when it was last heard from, and tells its learners with their leases.

// ownFeatures returns the features that this server announces to its peers.
func (n *Node) ownFeatures() features {
	if n.opts.Keeper {
		return extended | profiled | operable | keeper
	}
	return extended | profiled | operable
}

// KeeperEverywhere reports whether every voter was known to serve Keeper's dialect when this server's
// serving lease was last renewed.
func (n *Node) KeeperEverywhere() bool { return n.keeperEverywhere }

func (n *Node) allVotersServeKeeper() bool {
	return n.opts.Keeper && !n.anyMember(func(c *contact) bool { return !c.keeper && n.isVoter(c.id) })
}

// appendKeeperServers appends the ids of the other servers that are known to serve Keeper's dialect.
func (n *Node) appendKeeperServers(b []byte) []byte {
	for _, c := range n.contacts {
		if c.keeper {
			b = wire.AppendLong(b, c.id)
		}
	}
	return b
}

// learnKeeperServers takes a peer's word about the servers that this one has not heard from since it
// started. Otherwise a restart while one voter is down would take the features away.
func (n *Node) learnKeeperServers(ids []byte) {
	for r := wire.NewReader(ids); len(r.Rest()) >= 8; {
		if c := n.contact(r.Long()); c != nil && c.software == unknown {
			c.keeper = true
		}
	}
}
