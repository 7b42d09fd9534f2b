package client

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

const (
	maxReply = 1 << 30
	// maxBatch is roughly the most bytes of requests that go into one write to the socket.
	maxBatch = 256 << 10
	// pingsPerTimeout is how many pings an idle client sends within one session timeout.
	pingsPerTimeout = 6
)

// A connection is a socket to one server.
type connection struct {
	net.Conn
	server  string // the host:port from the connect string
	address string // the host:port that is dialled, after name resolution
	in      *bufio.Reader
	// readTimeout is how long the server may be silent before the connection is given up. It
	// is 0, meaning no limit, during the handshake.
	readTimeout time.Duration
	// timeout is the session timeout that the server granted.
	timeout  time.Duration
	readOnly bool
	// watchRequests holds the encoded requests that restore the client's watches. They are
	// sent before any call.
	watchRequests []byte
}

// Read reads from the socket, with readTimeout as its deadline. Only the buffered reader
// c.in may call Read. Any other caller would skip the bytes that c.in has buffered.
func (c *connection) Read(p []byte) (int, error) {
	if c.readTimeout != 0 {
		if err := c.SetReadDeadline(time.Now().Add(c.readTimeout)); err != nil {
			return 0, err
		}
	}
	return c.Conn.Read(p)
}

func (c *connection) readFrame(limit uint32) (wire.Reader, error) {
	length, err := c.in.Peek(4)
	if err != nil {
		return wire.Reader{}, err
	}
	size := binary.BigEndian.Uint32(length)
	if size > limit {
		return wire.Reader{}, fmt.Errorf("it sent a frame of %d bytes; is that a ZooKeeper client port, and does it need TLS?", size)
	}
	frame := make([]byte, 4+size)
	_, err = io.ReadFull(c.in, frame)
	return wire.NewReader(frame[4:]), err
}

// serve sends requests and reads replies until the connection ends, and returns the reason
// why it ended.
func (c *Client) serve(conn *connection) error {
	ctx, end := context.WithCancelCause(c.life)
	context.AfterFunc(ctx, func() { conn.Close() })
	var helpers sync.WaitGroup
	helpers.Go(func() { end(c.write(ctx, conn)) })
	if conn.readOnly {
		helpers.Go(func() { end(c.awaitWritable(ctx)) })
	}
	end(c.read(conn))
	helpers.Wait()
	return context.Cause(ctx)
}

func (c *Client) write(ctx context.Context, conn *connection) error {
	beat := time.NewTicker(max(conn.timeout/pingsPerTimeout, time.Millisecond))
	defer beat.Stop()
	for out := conn.watchRequests; ; out = out[:0] {
		out = c.takeUnsent(out)
		if len(out) == 0 {
			select {
			case <-c.sendable:
				continue
			case <-beat.C:
				out = wire.EndFrame(wire.BeginRequest(out, wire.XidPing, wire.OpPing))
			case <-ctx.Done():
				return nil
			}
		}
		if _, err := conn.Write(out); err != nil {
			return err
		}
	}
}

func (c *Client) takeUnsent(out []byte) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	var now time.Time
	for c.unsent.len() > 0 && len(out) < maxBatch {
		if c.awaitsOffer(c.unsent.all()[0]) {
			return c.askForOffer(out)
		}
		k := c.unsent.pop()
		if !k.finished && k.ctx.Err() != nil {
			c.giveUp(k)
		}
		c.refuseUnoffered(k)
		if k.finished {
			c.retire(k)
			continue
		}
		if k.write && now.IsZero() {
			now = time.Now()
		}
		var next *call
		if k.watcher != nil {
			next = c.prepareWatchRequest(k)
		}
		k.sentAt = now
		out = c.send(out, k)
		if next != nil {
			c.weight += next.weight()
			out = c.send(out, next)
		}
	}
	return out
}

func (c *Client) send(out []byte, k *call) []byte {
	// Xids wrap around to 1, because zero and the negative xids are reserved.
	c.xid = c.xid%math.MaxInt32 + 1
	k.xid, k.wasSent = c.xid, true
	k.tries++
	binary.BigEndian.PutUint32(wire.EndFrame(k.frame, 0)[4:], uint32(k.xid))
	c.sent.push(k)
	return append(out, k.frame...)
}

func (c *Client) read(conn *connection) error {
	for {
		r, err := conn.readFrame(maxReply)
		if err == nil {
			c.mu.Lock()
			err = c.receive(r)
			c.mu.Unlock()
		}
		if err != nil {
			return err
		}
	}
}

func (c *Client) receive(r wire.Reader) error {
	xid, zxid, code := r.Int(), r.Long(), wire.Code(r.Int())
	if xid != wire.XidEvent {
		c.derivedParent = ""
	}
	switch {
	case r.Err() != nil:
		return r.Err()
	case xid == wire.XidEvent:
		kind, _, path := EventType(r.Int()), r.Int(), r.Buf()
		c.notify(kind, string(path))
		return r.Err()
	case xid == wire.XidPing, xid == xidSetWatches:
		// When a server restores a watch, it reports only the changes after the client's
		// LastZxid. This server may not have restored every watch yet. So do not advance
		// LastZxid here, which could hide earlier changes from the remaining watches.
		return codeError(code)
	case c.sent.len() == 0:
		return fmt.Errorf("it answered request %d, which was not made", xid)
	}
	k := c.takeAnswered(xid)
	if k == nil {
		return fmt.Errorf("it answered request %d out of order", xid)
	}
	c.retire(k)
	c.session.LastZxid = max(c.session.LastZxid, zxid)
	if k.write && code == wire.OK && (k.op != wire.OpMulti || checkedSession(r)) {
		c.provedAliveAt = k.sentAt
	}
	if k.op == wire.OpAuth && code == wire.OK {
		c.keepAuth(k.frame[12:])
	}
	if !k.finished {
		c.answer(k, zxid, code, r)
	}
	if k == c.keeper.question {
		c.noteOffer(k)
	}
	if k.op != wire.OpAddWatch {
		return nil
	}
	if k.watcher == nil {
		// On Apache 3.8, a persistent watch replaces a recursive watch on the same path. An
		// addWatch without a watcher is the call by which prepareWatchRequest puts the
		// recursive watch back. Events may have been lost in between.
		c.missedAt(k.path, recursive)
	}
	// If the server refused the addWatch, end the connection. Other watchers of the path may
	// have relied on that watch, and reconnecting registers their watches again.
	return codeError(code)
}

func (c *Client) answer(k *call, zxid int64, code wire.Code, r wire.Reader) {
	if k.watcher != nil && (code == wire.OK || code == wire.NoNode && k.op == wire.OpExists) {
		k.watcher.armed, k.watcher.absent = true, code != wire.OK
	}
	k.zxid = zxid
	if code == wire.OK {
		k.reply = r
	} else {
		k.setError(codeError(code), false)
	}
	c.finish(k)
}

// takeAnswered removes the call with this xid from the sent queue and returns it. It returns
// nil if the reply is out of order. Replies come in the order of their requests, except that
// Apache may answer an auth request early.
func (c *Client) takeAnswered(xid int32) *call {
	sent := c.sent.all()
	for i, k := range sent {
		if k.xid == xid && (i == 0 || k.op == wire.OpAuth) {
			copy(sent[1:], sent[:i])
			c.sent.pop()
			return k
		}
	}
	return nil
}
