package client

import (
	"context"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

const (
	// maxWeight limits the calls that await replies. The next one waits for room.
	maxWeight = 16 << 20
	// callWeight is what a call weighs beside its request.
	callWeight = 1 << 10
	// maxCallbacks limits those that have yet to run. Waiting for room here could
	// deadlock, since the caller may be a callback.
	maxCallbacks = 1 << 20
)

// A call is one request and its outcome.
type call struct {
	ctx     context.Context
	op      wire.Op
	path    string // as the caller gave it
	frame   []byte
	write   bool
	watcher *watcher
	// A blocking call has done, and an asynchronous one a callback.
	done     chan struct{}
	callback func(*call)

	// The rest belongs to Client.mu until finished is set.
	xid               int32
	tries             int
	sentAt            time.Time
	wasSent, finished bool
	zxid              int64
	reply             wire.Reader
	err               error
}

func newCall(op wire.Op, path string) *call { return newSizedCall(op, path, 0) }

func newSizedCall(op wire.Op, path string, extra int) *call {
	k := &call{op: op, path: path}
	k.frame, _ = wire.BeginRequest(make([]byte, 0, 32+len(path)+extra), 0, op)
	switch op {
	case wire.OpDelete, wire.OpSetData, wire.OpSetACL, wire.OpMulti, wire.OpReconfig, wire.OpCloseSession:
		k.write = true
	default:
		k.write = op.IsCreate()
	}
	return k
}

func (k *call) weight() int { return callWeight + len(k.frame) }

// outcome returns the call's error, once its reply has been read.
func (k *call) outcome() error {
	if k.err == nil && k.reply.Err() != nil {
		k.setError(fmt.Errorf("the server's reply: %w", k.reply.Err()), k.write)
	}
	return k.err
}

func (k *call) setError(cause error, unknown bool) {
	if unknown {
		cause = fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
	}
	k.err = &callError{k.op, k.path, cause}
}

// A queue is first in, first out.
type queue struct {
	calls []*call
	head  int
}

func (q *queue) len() int     { return len(q.calls) - q.head }
func (q *queue) all() []*call { return q.calls[q.head:] }

func (q *queue) push(k *call) {
	if len(q.calls) == cap(q.calls) && q.head > len(q.calls)/2 {
		n := copy(q.calls, q.all())
		clear(q.calls[n:])
		q.calls, q.head = q.calls[:n], 0
	}
	q.calls = append(q.calls, k)
}

func (q *queue) pop() *call {
	k := q.calls[q.head]
	q.calls[q.head] = nil
	q.head++
	return k
}

// do makes a blocking call.
func (c *Client) do(ctx context.Context, k *call) *call {
	k.ctx, k.done = ctx, make(chan struct{})
	c.mu.Lock()
	c.submit(k)
	c.mu.Unlock()
	c.await(k)
	return k
}

func (c *Client) await(k *call) {
	select {
	case <-k.done:
	case <-k.ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		c.giveUp(k)
	}
}

// start makes an asynchronous call. It drops the outcome unless that is wanted.
func (c *Client) start(ctx context.Context, k *call, wanted bool, callback func(*call)) {
	k.ctx, k.callback = ctx, callback
	if !wanted {
		k.callback = func(*call) {}
	}
	c.mu.Lock()
	if c.async.len() >= maxCallbacks {
		c.fail(k, ErrOverloaded)
		c.mu.Unlock()
		k.callback(k)
		return
	}
	c.submit(k)
	c.async.push(k)
	if !c.callbacksRunning {
		c.callbacksRunning = true
		go c.runCallbacks()
	} else if k.finished || c.async.len() == 1 && ctx.Done() != nil {
		signal(c.finished)
	}
	c.mu.Unlock()
}

// submit queues a call, or fails it. It may release c.mu to wait for room.
func (c *Client) submit(k *call) {
	for k.err == nil && c.weight >= maxWeight && !c.closing && k.ctx.Err() == nil {
		if c.room == nil {
			c.room = make(chan struct{})
		}
		room := c.room
		c.mu.Unlock()
		select {
		case <-room:
		case <-k.ctx.Done():
		}
		c.mu.Lock()
	}
	switch size := len(k.frame) - 4; {
	case k.err != nil:
		c.fail(k, k.err)
	case size > c.opts.MaxRequest:
		c.fail(k, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, c.opts.MaxRequest))
	case c.closing:
		c.fail(k, ErrClosed)
	case k.ctx.Err() != nil:
		c.giveUp(k)
	default:
		if k.watcher != nil {
			c.addWatcher(k.ctx, k.watcher)
		}
		c.enqueue(k)
	}
}

func (c *Client) enqueue(k *call) {
	c.weight += k.weight()
	c.unsent.push(k)
	if c.unsent.len() == 1 {
		signal(c.sendable)
	}
}

// retire accounts for a call that has left the queues.
func (c *Client) retire(k *call) {
	c.weight -= k.weight()
	if c.room != nil && c.weight < maxWeight/2 {
		close(c.room)
		c.room = nil
	}
}

// giveUp fails a call whose context has ended.
func (c *Client) giveUp(k *call) {
	err := k.ctx.Err()
	if c.status.State == Disconnected || c.status.State == Expired {
		err = fmt.Errorf("%w: %w (%s)", err, ErrConnectionLost, c.lastErr.Error())
	}
	c.fail(k, err)
}

// fail ends a call that has no reply, unless it has ended.
func (c *Client) fail(k *call, cause error) {
	if !k.finished {
		k.setError(cause, k.write && k.wasSent)
		c.finish(k)
	}
}

func (c *Client) failAll(q *queue, cause error) {
	for q.len() > 0 {
		k := q.pop()
		c.retire(k)
		c.fail(k, cause)
	}
}

func (c *Client) finish(k *call) {
	k.finished = true
	if k.watcher != nil && !k.watcher.armed {
		c.removeWatcher(k.watcher)
	}
	if k.done != nil {
		close(k.done)
	} else if c.async.len() > 0 && c.async.all()[0] == k {
		signal(c.finished)
	}
}

// runCallbacks runs them in order, until the Client is closed and none is left.
func (c *Client) runCallbacks() {
	var batch []*call
	for {
		c.mu.Lock()
		for range batch {
			c.async.pop()
		}
		clear(batch)
		batch = batch[:0]
		var cancelled <-chan struct{}
		for _, k := range c.async.all() {
			if !k.finished && k.ctx.Err() != nil {
				c.giveUp(k)
			}
			if !k.finished {
				cancelled = k.ctx.Done()
				break
			}
			batch = append(batch, k)
		}
		ended := c.status.State == Closed && c.async.len() == 0
		c.callbacksRunning = !ended
		c.mu.Unlock()

		for _, k := range batch {
			k.callback(k)
		}
		if ended {
			return
		}
		if len(batch) == 0 {
			select {
			case <-c.finished:
			case <-cancelled:
			}
		}
	}
}
