package recipes

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/zooid/zooid/client"
)

// A Hold is a lock, a permit or a place that is held. Always release it.
type Hold struct {
	ticket   *ticket
	token    int64
	party    string // in a DoubleBarrier
	lease    context.Context
	ctx      context.Context
	end      context.CancelCauseFunc
	release  func()
	released chan struct{}
	removal  backgroundResult
}

// Context returns a context that is cancelled before the session could have
// expired, and so before another could take the holder's place. It is also
// cancelled when news comes that someone deleted the holder's node. In both cases
// its cause matches ErrLost. Release cancels it too.
func (h *Hold) Context() context.Context { return h.ctx }

// Token returns the fencing token, the zxid that created the holder's node. It is
// greater than that of anyone whom the holder had to wait for, or who had left
// before it asked. A resource is safe from a holder that was paused if it refuses
// a token below the highest it has seen.
func (h *Hold) Token() int64 { return h.token }

// Release gives the hold up, and waits until its node is gone. If ctx ends first,
// that goes on in the background. It may be called again, and after a loss.
func (h *Hold) Release(ctx context.Context) error {
	h.end(nil)
	h.release()
	return h.removal.wait(ctx)
}

// hold turns a ticket whose turn has come into a Hold.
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

// guard watches the node until the hold ends.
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

// vacate removes the node, which outlives a lease if the session does. A holder
// that has lost gets a while to stop, but cannot block the others for ever.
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

// within returns a context that ends with ctx or with the hold.
func (h *Hold) within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(h.ctx, func() { cancel(context.Cause(h.ctx)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (h *Hold) lost() bool { return errors.Is(context.Cause(h.ctx), ErrLost) }

// drop is Release for a caller that has a result of its own to return.
func (h *Hold) drop() {
	if h.lease.Err() != nil { // The caller may have met the loss before the context did.
		h.lose(context.Cause(h.lease))
	}
	h.end(nil)
	cleanUp(h.ticket.c, h.Release)
}
