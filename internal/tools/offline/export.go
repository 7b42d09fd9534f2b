package offline

import (
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/tools/export"
)

// Export writes the subtree at root in the format of zooid export. It omits
// ephemeral znodes, and omits /zookeeper unless root is /zookeeper or below it.
func (st *State) Export(root string, to io.Writer) error {
	t := st.builder.Tree
	if t.Lookup([]byte(root)) == 0 {
		return fmt.Errorf("%q at %v: %w", root, st.Zxid, client.ErrNoNode)
	}
	t.Restart(st.Zxid)
	if t.Lookup([]byte(root)) == 0 {
		return fmt.Errorf("%q is ephemeral, and an export holds no ephemeral nodes", root)
	}
	w := export.NewWriter(to, root)
	err := walk(t, root, func(path string, n tree.Node) error {
		if path == "/zookeeper" && path != root {
			return fs.SkipDir
		}
		node := export.Node{Path: "/" + strings.TrimPrefix(path[len(root):], "/"), Data: t.Data(n)}
		m := t.Meta(n)
		node.Sequence, node.Container = m.Cversion, m.Owner == tree.ContainerOwner
		// The ephemeral znodes are gone, so any other owner encodes a TTL.
		if m.Owner != 0 && !node.Container {
			node.TTL = time.Duration(m.Owner&^tree.TTLOwner(0)) * time.Millisecond
		}
		for e := range t.ACL(n).Entries() {
			node.ACL = append(node.ACL, client.ACL{Scheme: string(e.Scheme), ID: string(e.ID), Perms: client.Perm(e.Perms)})
		}
		st.source.progress(len(node.Data))
		return w.Write(node)
	})
	if err != nil {
		return err
	}
	return w.Finish()
}

// Created returns the zxid and the time of the txn that created the znode at path. Both are 0
// if there is no such znode.
func (st *State) Created(path string) (czxid, ctime int64) {
	t := st.builder.Tree
	n := t.Lookup([]byte(path))
	if n == 0 {
		return 0, 0
	}
	m := t.Meta(n)
	return m.Czxid, m.Ctime
}
