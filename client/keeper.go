package client

import (
	"fmt"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// keeperOffer is what the server of the present connection offers of ClickHouse Keeper's operations.
// The Client asks when the first call that needs one is about to be sent, and forgets the answer when
// the connection ends, because a server hangs up on an operation that it has not announced.
type keeperOffer struct {
	// question is the read of the feature flags. It is nil until that read is sent.
	question *call
	answered bool
	features wire.Features
	// countsDescendants is set for zooid. Keeper itself lacks that operation of ZooKeeper's.
	countsDescendants bool
}

// needing makes k fail with ErrUnsupported, unsent, on a connection that lacks the feature.
func (k *call) needing(feature wire.Feature) *call {
	k.needsFeature, k.feature = true, feature
	return k
}

// awaitsOffer reports whether k cannot be sent until the server has said what it offers. The calls
// behind it wait too, so that they keep their order.
func (c *Client) awaitsOffer(k *call) bool {
	return k.needsFeature && !c.keeper.answered && !k.finished && k.ctx.Err() == nil
}

// askForOffer appends the read of the feature flags to out, unless this connection has sent it.
func (c *Client) askForOffer(out []byte) []byte {
	if c.keeper.question != nil {
		return out
	}
	// The flags are outside any chroot.
	k := newCall(wire.OpGetData, wire.FeatureFlagsPath)
	k.ctx, k.frame = c.life, wire.AppendBool(wire.AppendString(k.frame, wire.FeatureFlagsPath), false)
	c.keeper.question = k
	c.weight += k.weight()
	return c.send(out, k)
}

// noteOffer records the reply to the read of the feature flags.
func (c *Client) noteOffer(k *call) {
	// Any user can create a node at that path on a server that has none of the features. Such a
	// node has a time of creation, and the server's own has none.
	if flags, stat, err := k.data(); err == nil && stat.Ctime == 0 {
		c.keeper.features, c.keeper.countsDescendants = flags, stat.Czxid != 0
	}
	c.keeper.answered = true
	signal(c.sendable)
}

// refuseUnoffered fails k if it needs a feature that the server has not announced.
func (c *Client) refuseUnoffered(k *call) {
	if k.needsFeature && !k.finished && !c.keeper.features.Has(k.feature) {
		c.fail(k, fmt.Errorf("%w: ClickHouse Keeper's feature %v", ErrUnsupported, k.feature))
	}
}
