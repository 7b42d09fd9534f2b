package recipes

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/zooid/zooid/client"
)

// A Hold represents something that the caller has acquired: a lock, a semaphore's permit, a
// queue's item or a place in a DoubleBarrier. The caller must always release it.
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
			_, _, events, err := h.ticket.c.GetW(h.ctx, h.ticket.path())
			if err != nil {
				return err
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
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(h.ctx, func() { cancel(context.Cause(h.ctx)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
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
