package recipes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zooid/zooid/client"
)

// A transaction takes effect once or not at all, however many replies are lost. It
// includes a receipt, an ephemeral node whose presence shows that it went through.
type transaction struct {
	ops []client.Op
	// receipts is the receipt's parent, which exists once ops are done.
	receiptDir string
	// parent, unless empty, is that of the node that ops[0] creates, and may be missing.
	parent string
	// durable means that receipts is the caller's node, and no scaffold whatever its data.
	keepReceiptDir bool
}

// commit fails with ErrOutcomeUnknown only if a reply is lost, and the context, the
// client or the session ends before the receipt can be looked for.
func (tx transaction) commit(ctx context.Context, c *client.Client) error {
	receipt := child(tx.receiptDir, uniquePrefix()+"receipt")
	ops := append(slices.Clone(tx.ops), client.CreateOp(receipt, nil, client.Ephemeral()))
	var session int64
	unknown := false
	err := retry(ctx, func() (err error) {
		if unknown {
			// A write, so that it follows the lost one and finds the session alive.
			if _, err := c.Multi(ctx, client.CheckOp(receipt, client.AnyVersion)); !errors.Is(err, client.ErrNoNode) {
				return err
			}
			if c.Status().Session != session {
				return errors.New("the session expired before the reply came")
			}
		}
		session = c.Status().Session
		if tx.parent == "" {
			_, err = c.Multi(ctx, ops...)
		} else {
			_, err = multiUnder(ctx, c, tx.parent, ops...)
		}
		unknown = errors.Is(err, client.ErrOutcomeUnknown)
		return err
	})
	if err == nil || unknown {
		cleanUp(c, func(ctx context.Context) error {
			if tx.keepReceiptDir {
				return c.Delete(ctx, receipt, client.AnyVersion)
			}
			return remove(ctx, c, receipt)
		})
	}
	if err != nil && unknown && !errors.Is(err, client.ErrOutcomeUnknown) {
		return fmt.Errorf("%q: %w: %w", tx.receiptDir, client.ErrOutcomeUnknown, err)
	}
	return err
}
