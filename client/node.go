package client

import (
	"fmt"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// AnyVersion matches every version of a node.
const AnyVersion = -1

// Stat is a node's metadata.
type Stat struct {
	// Czxid and Mzxid are the zxids of the transactions that created the node and last set
	// its data. Ctime and Mtime are the times of those transactions by the leader's clock,
	// in Unix milliseconds.
	Czxid, Mzxid, Ctime, Mtime int64
	// Version counts the changes to the node's data, Cversion the changes to its list of
	// children, and Aversion the changes to its ACL.
	Version, Cversion, Aversion int32
	// EphemeralOwner is the session that owns an ephemeral node. It is 0 for any other node.
	EphemeralOwner          int64
	DataLength, NumChildren int32
	// Pzxid is the zxid of the transaction that last changed the node's list of children.
	Pzxid int64
}

// Perm is a set of permissions.
type Perm int32

// The permissions that an ACL can grant. PermCreate and PermDelete allow creating and
// deleting the node's children.
const (
	PermRead Perm = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// An Identity is a name under a scheme, such as "anyone" under "world".
type Identity struct{ Scheme, ID string }

// An ACL is one entry of a node's access control list. The scheme "auth" stands
// for the identities of the caller.
type ACL struct {
	Scheme, ID string
	Perms      Perm
}

func encodeACL(list []ACL) wire.ACL {
	entries := make([]wire.ACLEntry, len(list))
	for i, e := range list {
		entries[i] = wire.ACLEntry{Perms: wire.Perm(e.Perms), Scheme: []byte(e.Scheme), ID: []byte(e.ID)}
	}
	return wire.NewACL(entries...)
}

// absolute validates a caller's path and prefixes it with the chroot. A sequential node's
// path may end in a slash, because the server appends a number to it.
func (c *Client) absolute(path string, sequential bool) (string, error) {
	whole := path
	if sequential {
		whole += "0"
	}
	if !wire.ValidPath([]byte(whole)) {
		return "", fmt.Errorf("%w: a path starts with a slash, does not end with one, and has no empty, . or .. part, "+
			"control character or character above U+FFFF", ErrBadArguments)
	}
	if whole == "/" && c.chroot != "" {
		return c.chroot, nil
	}
	return c.chroot + path, nil
}

// relative strips the chroot from a path that a server sent. It reports false for a path
// outside the chroot.
func (c *Client) relative(path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, c.chroot)
	if ok && rest == "" {
		return "/", true
	}
	return rest, ok && strings.HasPrefix(rest, "/")
}

// onPath returns a new call with path encoded as the first field of its request. If the path
// is invalid, the call carries the error and is never sent.
func (c *Client) onPath(op wire.Op, path string) *call {
	k := newCall(op, path)
	path, k.err = c.absolute(path, false)
	k.frame = wire.AppendString(k.frame, path)
	return k
}

func readStrings(r *wire.Reader) []string {
	list := make([]string, max(0, r.Count(4)))
	for i := range list {
		list[i] = string(r.Buf())
	}
	return list
}
