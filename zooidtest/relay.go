package zooidtest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// A relay carries one connection through a Proxy. It holds at most one frame in each direction.
type relay struct {
	proxy *Proxy
	// joined is cancelled by Isolate, after which no frame may pass.
	joined         context.Context
	client, server *net.TCPConn
	// opaque is set for TLS and for a four-letter word, which have no frames.
	opaque atomic.Bool

	mu sync.Mutex
	// doomed holds, by xid, the unanswered writes whose reply is to be dropped if they succeed.
	doomed map[int32]doomedWrite
}

type doomedWrite struct {
	op    wire.Op
	drops []*drop
}

func (r *relay) run(server string) {
	defer r.client.Close()
	conn, err := new(net.Dialer).DialContext(r.joined, "tcp", server)
	if err != nil {
		return
	}
	r.server = conn.(*net.TCPConn)
	defer context.AfterFunc(r.joined, func() {
		r.client.Close()
		r.server.Close()
	})()
	var requests sync.WaitGroup
	requests.Go(func() {
		r.forwardRequests()
		_ = r.server.CloseWrite()
		// Closing a socket that has unread input resets the connection, and the client could then
		// lose earlier replies too. So read on until the client closes its side.
		_, _ = io.Copy(io.Discard, r.client)
	})
	r.forwardReplies()
	r.server.Close()
	_ = r.client.CloseWrite()
	requests.Wait()
}

func (r *relay) forwardRequests() {
	in := bufio.NewReader(r.client)
	// A handshake is short, so the first byte of its length is 0.
	if first, err := in.Peek(1); err == nil && first[0] != 0 {
		r.opaque.Store(true)
	}
	r.forward(r.server, in, func(request wire.Reader) bool {
		xid, op := request.Int(), wire.Op(request.Int())
		if drops := r.proxy.dropsFor(writtenPaths(op, request)); len(drops) > 0 {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.doomed[xid] = doomedWrite{op, drops}
		}
		return true
	})
}

func (r *relay) forwardReplies() {
	in := bufio.NewReader(r.server)
	// The server never speaks first, so once it has spoken, r.opaque is settled.
	if _, err := in.Peek(1); err != nil {
		return
	}
	r.forward(r.client, in, func(reply wire.Reader) bool {
		xid, _, code := reply.Int(), reply.Long(), wire.Code(reply.Int())
		r.mu.Lock()
		write, doomed := r.doomed[xid]
		delete(r.doomed, xid)
		r.mu.Unlock()
		if !doomed || code != wire.OK {
			return true
		}
		if write.op == wire.OpMulti {
			// The reply to a refused multi has the code OK, and lists only errors.
			if first, _ := reply.MultiHeader(); first == wire.OpError {
				return true
			}
		}
		return !r.proxy.claim(write.drops)
	})
}

// forward copies frames until the stream ends, or the callback `pass` refuses one. The callback
// does not see the handshake.
func (r *relay) forward(to io.Writer, from *bufio.Reader, pass func(body wire.Reader) bool) {
	if r.opaque.Load() {
		_, _ = io.Copy(to, from)
		return
	}
	var frame bytes.Buffer
	for handshake := true; ; handshake = false {
		length, err := from.Peek(4)
		if err != nil {
			return
		}
		frame.Reset()
		if _, err := io.CopyN(&frame, from, 4+int64(binary.BigEndian.Uint32(length))); err != nil {
			return
		}
		if r.joined.Err() != nil || !handshake && !pass(wire.NewReader(frame.Bytes()[4:])) {
			return
		}
		if _, err := frame.WriteTo(to); err != nil {
			return
		}
	}
}

// writtenPaths returns the paths of the nodes that a request asks to change.
func writtenPaths(op wire.Op, body wire.Reader) (paths []string) {
	if changesNode(op) {
		return []string{string(body.Buf())}
	}
	if op == wire.OpMulti {
		for w, more := body.MultiWrite(); more; w, more = body.MultiWrite() {
			if changesNode(w.Op) {
				paths = append(paths, string(w.Path))
			}
		}
	}
	return paths
}

func changesNode(op wire.Op) bool {
	switch op {
	case wire.OpDelete, wire.OpSetData, wire.OpSetACL, wire.OpCreateIfNotExists, wire.OpRemoveRecursive, wire.OpTryRemove:
		return true
	}
	return op.IsCreate()
}
