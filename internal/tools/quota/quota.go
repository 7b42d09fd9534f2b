// Package quota reads, sets and removes quotas. The quota of /p is stored as a pair of
// ordinary nodes under /zookeeper/quota/p, in the same form as zkCli.sh uses. The caller
// must pass a client that has no chroot.
package quota

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/subtree"
)

// The limits of the quota on /p are stored in the node Root + "/p" + LimitsNode, and its
// usage in the node Root + "/p" + statsNode.
const (
	Root       = "/zookeeper/quota"
	LimitsNode = "/zookeeper_limits"
	statsNode  = "/zookeeper_stats"
)

// None is the value of a limit that is not set.
const None = -1

// Limits restrict the number of nodes in a subtree and the bytes of their data. Count and
// Bytes are soft limits: when they are exceeded, the servers only log a warning.
type Limits struct {
	Count     int64 `json:"count"`
	Bytes     int64 `json:"bytes"`
	HardCount int64 `json:"hardCount"`
	HardBytes int64 `json:"hardBytes"`
}

// A Quota is a subtree's limits together with its current usage. zooid quota --json prints
// it.
type Quota struct {
	Limits
	UsedCount int64 `json:"usedCount"`
	UsedBytes int64 `json:"usedBytes"`
}

// String returns the limits in the form in which they are stored. The extra = after the
// bytes is deliberate: it makes old servers ignore the hard limits that follow.
func (l Limits) String() string {
	return fmt.Sprintf("count=%d,bytes=%d=;byteHardLimit=%d;countHardLimit=%d", l.Count, l.Bytes, l.HardBytes, l.HardCount)
}

func parse(text []byte) Limits {
	l := Limits{None, None, None, None}
	fields := map[string]*int64{"count": &l.Count, "bytes": &l.Bytes, "countHardLimit": &l.HardCount, "byteHardLimit": &l.HardBytes}
	for pair := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' || r == ';' }) {
		key, value, _ := strings.Cut(pair, "=")
		if n, err := strconv.ParseInt(strings.TrimSuffix(value, "="), 10, 64); err == nil && fields[key] != nil {
			*fields[key] = n
		}
	}
	return l
}

func explainNoNode(node string, err error) error {
	if errors.Is(err, client.ErrNoNode) {
		return fmt.Errorf("%q has no quota: %w", node, client.ErrNoNode)
	}
	return err
}

// Get returns the quota that is set on the given node. It does not look at ancestors. The
// error matches client.ErrNoNode if the node has no quota.
func Get(ctx context.Context, c *client.Client, node string) (Quota, error) {
	limits, _, err := c.Get(ctx, subtree.Join(Root, node)+LimitsNode)
	if err != nil {
		return Quota{}, explainNoNode(node, err)
	}
	stats, _, err := c.Get(ctx, subtree.Join(Root, node)+statsNode)
	used := parse(stats)
	return Quota{parse(limits), used.Count, used.Bytes}, explainNoNode(node, err)
}

// Set lets the callback `change` edit a node's limits, and stores the result. It creates the
// quota if the node has none.
func Set(ctx context.Context, c *client.Client, node string, change func(*Limits)) error {
	if node == "/" || strings.HasPrefix(node+"/", Root+"/") {
		return fmt.Errorf("%w: %q cannot have a quota", client.ErrBadArguments, node)
	}
	if exists, _, err := c.Exists(ctx, node); err != nil {
		return err
	} else if !exists {
		return fmt.Errorf("set quota %q: %w", node, client.ErrNoNode)
	}
	dir := Root + node
	text, stat, err := c.Get(ctx, dir+LimitsNode)
	limits := parse(text)
	change(&limits)
	if err == nil {
		_, err = c.Set(ctx, dir+LimitsNode, []byte(limits.String()), stat.Version)
	} else if errors.Is(err, client.ErrNoNode) {
		err = create(ctx, c, node, limits)
	}
	if err != nil {
		return err
	}
	// Creating the stats node makes the servers compute the subtree's usage.
	if exists, _, err := c.Exists(ctx, dir+statsNode); exists || err != nil {
		return err
	}
	err = createLikeParent(ctx, c, dir+statsNode, []byte("count=0,bytes=0"))
	if errors.Is(err, client.ErrNodeExists) {
		return nil
	}
	return err
}

// createLikeParent creates a node, and any missing ancestors below Root, with the ACL of its
// parent. Servers do not pass ACLs down, so a new quota would otherwise be open to its tenant
// though Root is closed.
func createLikeParent(ctx context.Context, c *client.Client, node string, data []byte) error {
	parent := path.Dir(node)
	acl, _, err := c.GetACL(ctx, parent)
	if errors.Is(err, client.ErrNoNode) && strings.HasPrefix(parent, Root+"/") {
		if err = createLikeParent(ctx, c, parent, []byte{}); err == nil || errors.Is(err, client.ErrNodeExists) {
			acl, _, err = c.GetACL(ctx, parent)
		}
	}
	if err != nil {
		return err
	}
	// A server hides password digests from a caller that lacks the admin permission. A copy of
	// such an ACL would lock its users out.
	if slices.ContainsFunc(acl, func(a client.ACL) bool { return a.Scheme == "digest" && strings.HasSuffix(a.ID, ":x") }) {
		return fmt.Errorf("copy the ACL of %q to a new quota: %w; that needs the admin permission", parent, client.ErrNoAuth)
	}
	_, _, err = c.Create(ctx, node, data, client.WithACL(acl...))
	return err
}

// ErrNested means that an ancestor or a descendant of the node already has a quota. A write
// counts only against the nearest quota, so nested quotas would report wrong usage.
var ErrNested = errors.New("quotas cannot be nested")

func create(ctx context.Context, c *client.Client, node string, limits Limits) error {
	err := subtree.Walk(ctx, c, Root, subtree.AnyDepth, func(n subtree.Node) error {
		other, limited := strings.CutSuffix(n.Path[len(Root):], LimitsNode)
		if limited && (strings.HasPrefix(node, other+"/") || strings.HasPrefix(other, node+"/")) {
			return fmt.Errorf("set quota %q: %q has one, and %w", node, other, ErrNested)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return createLikeParent(ctx, c, Root+node+LimitsNode, []byte(limits.String()))
}

// Remove deletes a node's quota, and then any ancestors under Root that are left empty.
func Remove(ctx context.Context, c *client.Client, node string) error {
	dir := subtree.Join(Root, node)
	if err := c.Delete(ctx, dir+LimitsNode, client.AnyVersion); err != nil {
		return explainNoNode(node, err)
	}
	for left := dir + statsNode; left != Root; left = path.Dir(left) {
		if err := c.Delete(ctx, left, client.AnyVersion); errors.Is(err, client.ErrNotEmpty) {
			break
		} else if err != nil && !errors.Is(err, client.ErrNoNode) {
			return err
		}
	}
	return nil
}
