package tree

import (
	"slices"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// An aclID is a position in an aclTable.
type aclID uint32

const (
	// openID is the ACL that lets anyone do anything. It is always in the table.
	openID aclID = 0
	// openKey is the key of the open ACL in a snapshot. The snapshot's ACL table
	// has no entry for it.
	openKey int64 = -1
)

// key returns the ACL's number in a snapshot.
func (id aclID) key() int64 {
	if id == openID {
		return openKey
	}
	return int64(id)
}

// An aclTable stores one reference-counted copy of each distinct ACL in use.
// The bytes of a stored ACL never change.
type aclTable struct {
	entries []aclEntry
	ids     map[string]aclID // every ACL in use except the open ACL
	vacant  []aclID
	size    int64 // the bytes that the table takes in a snapshot
	longest int   // the bytes of the longest ACL that the table has ever had
}

type aclEntry struct {
	acl   wire.ACL
	users int
}

func newACLTable() aclTable {
	open := slices.Clip(wire.WorldACL(wire.PermAll))
	return aclTable{entries: []aclEntry{openID: {acl: open}}, ids: map[string]aclID{}}
}

// intern returns the id of acl, and counts one more user of it.
func (a *aclTable) intern(acl wire.ACL) aclID {
	// Store a null list as the open ACL. Apache treats it that way, and could not
	// load a snapshot whose ACL table has a null list.
	r := wire.NewReader(acl)
	if isNull := r.Int() < 0 || r.Err() != nil; isNull || string(acl) == string(a.entries[openID].acl) {
		return openID
	}
	id, ok := a.ids[string(acl)]
	if !ok {
		if last := len(a.vacant) - 1; last >= 0 {
			id, a.vacant = a.vacant[last], a.vacant[:last]
		} else {
			id, a.entries = aclID(len(a.entries)), append(a.entries, aclEntry{})
		}
		a.entries[id].acl = slices.Clip(slices.Clone(acl))
		a.ids[string(acl)] = id
		a.longest = max(a.longest, len(acl))
		a.size += int64(aclKeySize + len(acl))
	}
	a.entries[id].users++
	return id
}

func (a *aclTable) release(id aclID) {
	if id == openID {
		return
	}
	e := &a.entries[id]
	e.users--
	if e.users == 0 {
		delete(a.ids, string(e.acl))
		a.size -= int64(aclKeySize + len(e.acl))
		a.vacant = append(a.vacant, id)
		e.acl = nil
	}
}
