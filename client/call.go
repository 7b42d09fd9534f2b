package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

const (
	// maxWeight limits the memory, in bytes, of the calls that are queued or awaiting a
	// reply. At the limit, a new call blocks until there is room.
	maxWeight = 16 << 20
	// callWeight is the fixed number of bytes that each call counts toward maxWeight, in
	// addition to the size of its request.
	callWeight = 1 << 10
	// maxCallbacks limits the asynchronous calls whose callbacks have not yet run. At the
	// limit, a new call fails with ErrOverloaded. Blocking instead could deadlock, because
	// the caller may itself be a callback.
	maxCallbacks = 1 << 20
)

// A call is one request and its outcome.
type call struct {
	ctx context.Context
	op  wire.Op
	// path is the path as the caller gave it, without the chroot.
	path string
	// frame is the encoded request. Its length and xid are filled in when it is sent.
	frame []byte
	// write is set if the request changes state on the servers. If the reply to such a
	// request is lost, its outcome is unknown.
	write   bool
	watcher *watcher
	// inSession is set if the call was made through a Session.
	inSession bool
	// If needsFeature is set, the request is sent only to a server that has announced `feature`.
	needsFeature bool
	feature      wire.Feature
	// done is closed when a blocking call finishes. It is nil for an asynchronous call.
	done chan struct{}
	// callback receives the finished asynchronous call. It is nil for a blocking call.
	callback func(*call)

	// Client.mu guards the fields below until the field `finished` is set. After that, the
	// fields may be read without the lock.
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

// outcome returns the call's error. Decode the reply first, so that the error also covers a
// malformed reply.
func (k *call) outcome() error {
	if k.err == nil && k.reply.Err() != nil {
		k.setError(fmt.Errorf("the server's reply: %w", k.reply.Err()), k.write)
	}
	return k.err
}

// setError records why the call failed. If the parameter `unknown` is true, the error also
// matches ErrOutcomeUnknown.
func (k *call) setError(cause error, unknown bool) {
	if k.inSession && errors.Is(cause, ErrSessionExpired) {
		cause = errSessionOver
	}
	if unknown {
		cause = fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
	}
	k.err = &callError{k.op, k.path, cause}
}

// A queue holds calls in first-in, first-out order.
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

// start makes an asynchronous call. The parameter `wanted` is false if the user passed a nil
// callback. The call's outcome is then discarded.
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

// submit queues a call for sending, or fails it. The caller must hold c.mu. If the pending
// calls have reached their memory limit, maxWeight, submit first waits for room, and
// releases c.mu during that wait.
func (c *Client) submit(k *call) {
	k.inSession = c.only != 0
	for k.err == nil && c.weight >= maxWeight && !c.closing && !c.outlived() && k.ctx.Err() == nil {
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
	case c.outlived():
		c.fail(k, ErrSessionExpired)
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

// retire subtracts a call's weight (the memory that it counts toward maxWeight) from
// c.weight, once the call is in neither c.unsent nor c.sent. If c.weight falls below half of
// maxWeight, retire wakes the callers that are blocked in submit.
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

// fail finishes a call that got no reply. It does nothing if the call has already finished.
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

// runCallbacks runs the callbacks of asynchronous calls in the order in which the calls were
// made. It returns when the Client is closed and no callback is left.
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
