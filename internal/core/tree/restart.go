package tree

import (
	"maps"
	"slices"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// NewestZxid returns the highest of the tree's own zxid and the zxids in its
// nodes. It visits every node.
func (t *Tree) NewestZxid() txn.Zxid {
	z := t.zxid
	for _, r := range t.subtree(t.root) {
		z = max(z, txn.Zxid(r.Mzxid), txn.Zxid(r.Pzxid))
	}
	return z
}

// Restart makes the tree the start of a new history at z. It removes all
// sessions and ephemeral nodes, and empties the membership in
// /zookeeper/config.
func (t *Tree) Restart(z txn.Zxid) {
	for _, owner := range slices.Sorted(maps.Keys(t.rings)) {
		// Keep TTL nodes. With extended types off, they look like ephemerals whose
		// session does not exist.
		if _, known := t.sessions[owner]; !known && owner&ttlTag == ttlTag {
			continue
		}
		a := applier{Tree: t, header: &txn.Header{Session: owner, Zxid: z}}
		a.closeSession(nil)
	}
	t.settleCounts()
	clear(t.sessions)
	t.zxid = z
	t.ForgetMembers()
}

// ForgetMembers empties /zookeeper/config, which lists the servers of the ensemble that the
// tree came from. Otherwise a server could mistake the old ensemble's membership for a
// reconfig of its own, and clients could connect to the old servers.
func (t *Tree) ForgetMembers() { t.SetConfig([]byte{}, 0, 0) }
