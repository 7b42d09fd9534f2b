package subtree

import (
	"context"
	"errors"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// IsKeeper reports whether the server is ClickHouse Keeper itself. Only there does the node with the
// API's version have no zxid. A client with a chroot cannot see that node.
func IsKeeper(ctx context.Context, c *client.Client) (bool, error) {
	exists, stat, err := c.Exists(ctx, wire.APIVersionPath)
	if errors.Is(err, client.ErrNoAuth) {
		return false, nil
	}
	return exists && stat.Czxid == 0, err
}

// keeperSequenceOf returns a number that is not below a node's counter in Keeper, which shows its
// counters to nobody. Each create of a child raises Cversion too, and on data that was converted from
// Apache the two start equal. So Cversion is the only safe bound, unless it has wrapped.
func keeperSequenceOf(s client.Stat) int32 { return max(s.Cversion, sequenceOf(s)) }
