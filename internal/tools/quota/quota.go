// Package quota sets and reads quotas through a client that has no chroot. A quota
// on /p is a pair of ordinary nodes under /zookeeper/quota/p, as zkCli.sh makes them.
package quota

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/subtree"
)

// The quota of /p has its limits at Root + "/p" + LimitsNode.
const (
	Root       = "/zookeeper/quota"
	LimitsNode = "/zookeeper_limits"
	statsNode  = "/zookeeper_stats"
)

// None is the limit that limits nothing.
const None = -1

// Limits are on a subtree's nodes and their data. Past a soft one, servers only log.
type Limits struct {
	Count     int64 `json:"count"`
	Bytes     int64 `json:"bytes"`
	HardCount int64 `json:"hardCount"`
	HardBytes int64 `json:"hardBytes"`
}

// A Quota is limits and what counts against them. Its JSON form is that of zooid quota.
type Quota struct {
	Limits
	UsedCount int64 `json:"usedCount"`
	UsedBytes int64 `json:"usedBytes"`
}

// String returns the stored form, whose stray = makes old servers ignore the rest.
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

// Get returns a node's own quota.
func Get(ctx context.Context, c *client.Client, node string) (Quota, error) {
	limits, _, err := c.Get(ctx, subtree.Join(Root, node)+LimitsNode)
	if err != nil {
		return Quota{}, explainNoNode(node, err)
	}
	stats, _, err := c.Get(ctx, subtree.Join(Root, node)+statsNode)
	used := parse(stats)
	return Quota{parse(limits), used.Count, used.Bytes}, explainNoNode(node, err)
}

// Set changes a node's limits, or gives it its first.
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
	// Its creation makes the servers count.
	_, _, err = c.Create(ctx, dir+statsNode, []byte("count=0,bytes=0"))
	if errors.Is(err, client.ErrNodeExists) {
		return nil
	}
	return err
}

// ErrNested means that there is a quota above or below. A write counts against the
// nearest one only, so two would both be wrong.
var ErrNested = errors.New("quotas cannot be nested")

func create(ctx context.Context, c *client.Client, node string, limits Limits) error {
	err := subtree.Walk(ctx, c, Root, subtree.AnyDepth, func(n subtree.Node) error {
		other, limited := strings.CutSuffix(n.Path[len(Root):], LimitsNode)
		if limited && (strings.HasPrefix(node, other+"/") || strings.HasPrefix(other, node+"/")) {
			return fmt.Errorf("set quota %q: %q has one, and %w", node, other, ErrNested)
		}
		return nil
	})
	if err == nil {
		err = subtree.MakeParents(ctx, c, Root+node+LimitsNode)
	}
	if err == nil {
		_, _, err = c.Create(ctx, Root+node+LimitsNode, []byte(limits.String()))
	}
	return err
}

// Remove deletes a node's quota, and the nodes that only led to it.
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
