package recipes

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/client"
)

// A Hold represents something that the caller has acquired: a lock, leadership, a semaphore's
// permit, a queue's item or a place in a DoubleBarrier. The caller must always release it.
type Hold struct {
	ticket   *ticket
	token    int64
	party    string // for a DoubleBarrier only: the id of the group that entered together
	lease    context.Context
	ctx      context.Context
	end      context.CancelCauseFunc
	release  func()
	released chan struct{}
	removal  backgroundResult
	// guardVersion is the version of the node that Guard checks, or 0 before its first call.
	guardVersion atomic.Int32
}

// Context returns a context that is cancelled before the session could have expired, and so
// before anyone else could take the holder's place. It is also cancelled when the client
// learns that someone deleted the holder's node. In both cases its cause matches ErrLost.
// Release cancels the context too.
func (h *Hold) Context() context.Context { return h.ctx }

// Token returns the fencing token, which is the zxid that created the holder's node. The
// token is greater than that of every holder that this holder had to wait for. It is also
// greater than that of every holder that had called Release before this holder asked.
//
// A former holder may have been paused, and may still try to act. So the protected resource
// should refuse any token below the highest that it has seen.
func (h *Hold) Token() int64 { return h.token }

// Guard returns an operation that makes a client.Multi fail unless this hold is still held when
// the servers apply the transaction. Put it first: a client.MultiError with the Index 0 then
// means that the hold is gone. The operation can be used many times, and by any client that has
// the same chroot and may read the holder's node.
//
// Guard fails with ErrLost if the hold has ended. Only its first call makes requests.
func (h *Hold) Guard(ctx context.Context) (client.Op, error) {
	node := h.ticket.path()
	ctx, cancel := h.within(ctx)
	defer cancel()
	var err error
	for err == nil && h.guardVersion.Load() == 0 {
		err = retry(ctx, func() error { return h.markNode(ctx) })
	}
	if h.ctx.Err() != nil || errors.Is(err, client.ErrNoNode) {
		err = ErrLost
	}
	if err != nil {
		return client.Op{}, fmt.Errorf("guard %q: %w", node, err)
	}
	return client.CheckOp(node, h.guardVersion.Load()), nil
}

// markNode raises the version of the holder's node above 0, and records it. A transaction can
// check only a node's name and version. No recipe uses a name twice, but a tool may copy the
// node back after it was deleted. The copy has the version 0, and so fails the check.
func (h *Hold) markNode(ctx context.Context) error {
	c, node := h.ticket.c, h.ticket.path()
	data, stat, err := c.Get(ctx, node)
	if err == nil && stat.Czxid == h.token && stat.Version == 0 {
		stat, err = c.Set(ctx, node, data, 0)
	}
	if err != nil {
		return ignore(err, client.ErrBadVersion)
	}
	if stat.Czxid != h.token {
		return client.ErrNoNode
	}
	h.guardVersion.Store(stat.Version)
	return nil
}

// Release gives up the hold, and waits until its node is deleted. If ctx ends first, the
// deletion continues in the background. Release may be called more than once, and after the
// hold was lost.
func (h *Hold) Release(ctx context.Context) error {
	h.end(nil)
	h.release()
	return h.removal.wait(ctx)
}

// hold returns a Hold for a ticket (a waiter's node) that has reached the front of its line.
// It calls Client.Lease and watches the node, so that the Hold ends before the session could
// expire, or when the node is deleted.
func (t *ticket) hold(ctx context.Context) (*Hold, error) {
	exists, stat, err := t.c.Exists(ctx, t.path())
	if err != nil {
		return nil, err
	}
	if !exists {
		return nil, errGone
	}
	lease, endLease, err := t.c.Lease(ctx, stat.EphemeralOwner)
	if err != nil {
		return nil, err
	}
	h := &Hold{ticket: t, token: stat.Czxid, lease: lease, released: make(chan struct{}), removal: backgroundResult{done: make(chan struct{})}}
	h.release = sync.OnceFunc(func() { close(h.released) })
	h.ctx, h.end = context.WithCancelCause(context.Background())
	context.AfterFunc(lease, func() { h.lose(context.Cause(lease)) })
	go func() {
		h.watchNode()
		endLease()
		h.removeNode()
	}()
	return h, nil
}

func (h *Hold) lose(why error) { h.end(fmt.Errorf("%w: %w", ErrLost, why)) }

// watchNode watches the holder's node until the hold ends, and marks the hold as lost if the
// node is deleted.
func (h *Hold) watchNode() {
	for h.ctx.Err() == nil {
		err := retry(h.ctx, func() error {
			_, stat, events, err := h.ticket.c.GetAndWatch(h.ctx, h.ticket.path())
			if err != nil {
				return err
			}
			defer events.Close()
			if stat.Czxid != h.token {
				return fmt.Errorf("%q was deleted and created again: %w", h.ticket.path(), client.ErrNoNode)
			}
			return await(h.ctx, events)
		})
		if err != nil {
			h.lose(err)
		}
	}
}

// removeNode deletes the holder's node after the hold has ended. A hold counts as lost as
// soon as its session might expire, but the session and the node may in fact survive. So the
// node must be deleted even if the hold was lost. A holder that lost the hold gets a third
// of the session timeout to stop and call Release. After that the node is deleted anyway, so
// that it cannot block others forever.
func (h *Hold) removeNode() {
	defer close(h.removal.done)
	select {
	case <-h.released:
	case <-time.After(h.ticket.c.Status().Timeout / 3):
	}
	ctx := context.Background()
	if err := retry(ctx, func() error { return h.ticket.discard(ctx) }); !errors.Is(err, client.ErrClosed) {
		h.removal.err = err
	}
}

// within returns a context that ends when either ctx or the hold ends.
func (h *Hold) within(ctx context.Context) (context.Context, context.CancelFunc) {
	return joined(ctx, h.ctx)
}

func (h *Hold) lost() bool { return errors.Is(context.Cause(h.ctx), ErrLost) }

// drop releases the hold and ignores any error, for a caller that has its own result to
// return. It waits only briefly for the node to be deleted.
func (h *Hold) drop() {
	// h.lease ends when the session might expire, and a callback then marks the hold as
	// lost. The lease may have ended and made the caller fail before that callback has run.
	// Mark the hold here, so that h.lost() returns true.
	if h.lease.Err() != nil {
		h.lose(context.Cause(h.lease))
	}
	h.end(nil)
	cleanUp(h.ticket.c, h.Release)
}
