package recipes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zooid/zooid/client"
)

// A transaction is a multi that takes effect at most once, however many replies are lost.
// The multi also creates a receipt: an ephemeral node with a unique name, whose presence
// shows that the multi was applied.
type transaction struct {
	ops []client.Op
	// acl is for the receipt and for the parents.
	acl nodeACL
	// receiptDir is the parent of the receipt, the node that shows that the multi was
	// applied. receiptDir must exist once the operations in ops have been applied.
	receiptDir string
	// parent, unless empty, is the parent of the node that ops[0] creates. If the parent is
	// missing, the transaction creates it too.
	parent string
	// keepReceiptDir means that receiptDir holds the user's data, so that node must not be
	// deleted when it has no children. This holds even if its data equals autoParentData,
	// the mark of a parent that a recipe created.
	keepReceiptDir bool
}

// commit applies the transaction, retrying after lost connections. It fails with
// ErrOutcomeUnknown only if a reply is lost and then the context, the client or the session
// ends before commit can look for the receipt, the node that shows that the transaction was
// applied.
func (tx transaction) commit(ctx context.Context, c *client.Client) error {
	receipt := child(tx.receiptDir, uniquePrefix()+"receipt")
	ops := append(slices.Clone(tx.ops), tx.acl.createOp(receipt, nil, client.Ephemeral()))
	var session int64
	unknown := false
	err := retry(ctx, func() (err error) {
		if unknown {
			// The multi creates the node `receipt`, so that node shows whether the multi was
			// applied. Look for it with a write and not a read. A write is ordered after the
			// multi whose reply was lost, and the leader checks that the session is alive.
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
			_, err = multiUnder(ctx, c, tx.acl, tx.parent, ops)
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
