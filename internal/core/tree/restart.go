package tree

import (
	"maps"
	"slices"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// NewestZxid returns the highest zxid of the tree and its nodes. It visits them all.
func (t *Tree) NewestZxid() txn.Zxid {
	z := t.zxid
	for _, r := range t.subtree(t.root) {
		z = max(z, txn.Zxid(r.Mzxid), txn.Zxid(r.Pzxid))
	}
	return z
}

// Restart makes the tree the start of a new history at z, with no session,
// ephemeral node or member.
func (t *Tree) Restart(z txn.Zxid) {
	for _, owner := range slices.Sorted(maps.Keys(t.owned)) {
		// With extended types off, a TTL node looks like an ephemeral of no session.
		if _, known := t.sessions[owner]; !known && owner&ttlTag == ttlTag {
			continue
		}
		a := applier{Tree: t, header: &txn.Header{Session: owner, Zxid: z}}
		a.closeSession(nil)
	}
	clear(t.sessions)
	t.zxid = z
	t.ForgetMembers()
}

// ForgetMembers empties /zookeeper/config. Otherwise a server could take the old
// ensemble's members for a change to its own, and clients could go to them.
func (t *Tree) ForgetMembers() { t.SetConfig([]byte{}, 0, 0) }
