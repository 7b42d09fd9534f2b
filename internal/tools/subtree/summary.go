package subtree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/acltext"
	"github.com/zooid/zooid/internal/tools/export"
)

// A Summary holds what is needed to compare a subtree with another. It has hashes in place of
// values and ACLs, so its size depends only on the number of nodes and on their paths.
type Summary struct {
	// NoSequences is set for an export of version 1. Its counters are only lower bounds.
	NoSequences bool
	// NoACLs is set if any node came without its ACL.
	NoACLs bool

	nodes map[string]*entry // by the path relative to the root
}

type entry struct {
	value, acl [sha256.Size]byte
	// stat is set only for a live node.
	stat client.Stat
	ttl  time.Duration
	// size is about how many bytes the node's value and ACL take in a request.
	size                                   int
	sequence                               int32
	null, empty, hasACL, masked, container bool
}

// Len returns the number of nodes.
func (s *Summary) Len() int { return len(s.nodes) }

func (s *Summary) add(n export.Node) *entry {
	const entryOverhead, openACL = 12, 23
	e := &entry{
		value: sha256.Sum256(n.Data), null: n.Data == nil, empty: len(n.Data) == 0, size: len(n.Data),
		hasACL: n.ACL != nil, sequence: max(0, n.Sequence), container: n.Container, ttl: n.TTL,
	}
	var text []byte
	for _, acl := range n.ACL {
		text = fmt.Appendf(text, "%q%q%d", acl.Scheme, acl.ID, acl.Perms)
		e.size += entryOverhead + len(acl.Scheme) + len(acl.ID)
	}
	e.acl = sha256.Sum256(text)
	if n.ACL == nil {
		e.size += openACL
		s.NoACLs = true
	}
	s.NoSequences = n.Sequence == export.NoSequence
	s.nodes[n.Path] = e
	return e
}

func relative(root, full string) string { return Join("/", full[len(root):]) }

// reader returns a Reader that adds the live nodes at and below root to s.
func (s *Summary) reader(c *client.Client, root string, withACL bool) *Reader {
	return &Reader{Client: c, WithACL: withACL, Visit: func(n Contents) error {
		at := relative(root, n.Path)
		switch {
		case errors.Is(n.Err, client.ErrNoNode), n.Err == nil && at != "/" && s.nodes[path.Dir(at)] == nil:
			return nil
		case n.Err != nil:
			return n.Err
		}
		e := s.add(export.Node{Path: at, Data: n.Data, ACL: n.ACL, Sequence: sequenceOf(n.Stat)})
		e.stat, e.masked = n.Stat, acltext.Masked(n.ACL)
		return nil
	}}
}

// catchUp waits until the server has every write that has completed. A read-only server cannot
// promise that, and a user who accepts one has accepted stale data.
func catchUp(ctx context.Context, c *client.Client) error {
	if err := c.Sync(ctx); !errors.Is(err, client.ErrReadOnly) {
		return err
	}
	return nil
}

// Summarize reads what an export of the live subtree at root would hold. The client must have no
// chroot. Summarize fails if it may not read a node.
func Summarize(ctx context.Context, c *client.Client, root string, withACL bool) (Summary, error) {
	if err := catchUp(ctx, c); err != nil {
		return Summary{}, err
	}
	s, err := readAll(ctx, c, root, withACL)
	if err != nil {
		return s, err
	}
	if top := s.nodes["/"]; top == nil {
		return s, fmt.Errorf("%q: %w", root, client.ErrNoNode)
	} else if top.ephemeral() {
		return s, fmt.Errorf("%q is ephemeral, and ephemeral nodes are not compared", root)
	}
	for at, e := range s.nodes {
		if e.ephemeral() {
			delete(s.nodes, at)
		}
	}
	return s, nil
}

func (e *entry) ephemeral() bool { return e != nil && e.stat.EphemeralOwner != 0 }

// readAll reads the live subtree at root, with its ephemeral nodes. It is empty if root is missing.
func readAll(ctx context.Context, c *client.Client, root string, withACL bool) (Summary, error) {
	s := Summary{nodes: map[string]*entry{}}
	r := s.reader(c, root, withACL)
	err := Walk(ctx, c, root, AnyDepth, func(n Node) error {
		switch {
		case n.Path == "/zookeeper" && n.Depth > 0:
			return fs.SkipDir
		case n.Denied != nil:
			return n.Denied
		}
		return r.Add(ctx, n)
	})
	if err == nil || errors.Is(err, client.ErrNoNode) {
		err = r.Flush(ctx)
	}
	return s, err
}

// readShared reads only those live nodes that `wanted` has too, one level at a time. The rest of
// the live subtree may be huge or unreadable.
func readShared(ctx context.Context, c *client.Client, root string, wanted *Summary) (Summary, error) {
	levels := map[int][]string{}
	for at := range wanted.nodes {
		depth := strings.Count(strings.TrimSuffix(at, "/"), "/")
		levels[depth] = append(levels[depth], at)
	}
	s := Summary{nodes: map[string]*entry{}}
	r := s.reader(c, root, true)
	for depth := range len(levels) {
		for _, at := range levels[depth] {
			if depth > 0 && s.nodes[path.Dir(at)] == nil {
				continue
			}
			if err := r.Add(ctx, Node{Path: Join(root, at), Stat: client.Stat{DataLength: int32(wanted.nodes[at].size)}}); err != nil {
				return s, err
			}
		}
		if err := r.Flush(ctx); err != nil {
			return s, err
		}
	}
	return s, nil
}
