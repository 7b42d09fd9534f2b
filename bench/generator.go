package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
	"github.com/zooid/zooid/internal/tools/load"
)

// These are the offsets, in a request's frame, of the fields that differ between requests: the
// xid, the digits of the path, and the znode's number at the start of a write's data.
const (
	xidOffset    = 4
	digitsOffset = xidOffset + 4 + 4 + 4 + len(root+"/")
	tagOffset    = digitsOffset + pathDigits + 4
)

// A generator produces the load on one connection, and checks every reply. It shares the
// CPU cores with the servers, so it allocates no memory for a request, and it makes only
// one write to the socket for each read from the socket.
type generator struct {
	answered atomic.Int64
	writes   int64
	// While the flag `measuring` is true, the generator records the latency of each answered
	// request in the field `latency`.
	measuring *atomic.Bool
	latency   *hdrhistogram.Histogram
	now       time.Time

	sock        net.Conn
	nodes       int
	readPercent int
	random      *rand.Rand

	// The fields `read` and `write` are templates of request frames. Each request is a copy of
	// one of them, with its own xid and znode number filled in.
	read, write []byte
	value       []byte

	// window is a ring buffer of the requests in flight. Request number n is at index n
	// modulo its length.
	window         []call
	sent, received int64
	lastZxid       int64
	versions       []int32 // the highest version seen of each znode
}

type call struct {
	node  int
	write bool
	sent  time.Time
}

func newGenerator(sock net.Conn, d dataset, readPercent, inFlight int, seed uint64) *generator {
	return &generator{
		measuring: new(atomic.Bool), latency: load.NewHistogram(),
		sock: sock, nodes: d.nodes, readPercent: readPercent, random: rand.New(rand.NewPCG(seed, 1)),
		read:  rawclient.GetData(nodePath(0), false).Append(nil, 0),
		write: rawclient.SetData(nodePath(0), d.value(0), rawclient.AnyVersion).Append(nil, 0),
		value: d.value(0), window: make([]call, inFlight), versions: make([]int32, d.nodes),
	}
}

// xidOf returns the xid of the request with the given number. The xid is always
// positive, because the protocol reserves negative xids.
func xidOf(number int64) int32 { return int32(number%(1<<30)) + 1 }

// run sends requests until ctx ends, and then waits for the outstanding replies.
func (g *generator) run(ctx context.Context) error {
	in := make([]byte, 0, max(128<<10, 2*len(g.write)))
	var out []byte
	var renew time.Time
	for {
		g.now = time.Now()
		if g.now.After(renew) {
			renew = g.now.Add(time.Second)
			if err := g.sock.SetDeadline(g.now.Add(sessionTimeout)); err != nil {
				return err
			}
		}
		for out = out[:0]; g.sent-g.received < int64(len(g.window)) && (len(out) > 0 || ctx.Err() == nil); {
			out = g.appendRequest(out)
		}
		if g.sent == g.received {
			return nil
		}
		if len(out) > 0 {
			if _, err := g.sock.Write(out); err != nil {
				return err
			}
		}
		var err error
		first := g.received
		if in, err = readFrames(g.sock, in, g.check); err != nil {
			return err
		}
		if g.measuring.Load() {
			g.recordLatency(first)
		}
		g.answered.Store(g.received)
	}
}

// recordLatency records the latency of each answered request whose number is `first` or
// higher. Requests that were sent together have the same latency, and are recorded in one
// call.
func (g *generator) recordLatency(first int64) {
	now, size := time.Now(), int64(len(g.window))
	for next := first; first < g.received; first = next {
		sent := g.window[first%size].sent
		for next < g.received && g.window[next%size].sent.Equal(sent) {
			next++
		}
		// The socket's deadline keeps the value within the histogram's range.
		_ = g.latency.RecordValues(now.Sub(sent).Microseconds(), next-first)
	}
}

func (g *generator) appendRequest(out []byte) []byte {
	c := call{node: g.random.IntN(g.nodes), write: g.random.IntN(100) >= g.readPercent, sent: g.now}
	start := len(out)
	if c.write {
		out = append(out, g.write...)
		tag(out[start+tagOffset:], c.node)
	} else {
		out = append(out, g.read...)
	}
	binary.BigEndian.PutUint32(out[start+xidOffset:], uint32(xidOf(g.sent)))
	for i, n := start+digitsOffset+pathDigits-1, c.node; n > 0; i, n = i-1, n/10 {
		out[i] = '0' + byte(n%10)
	}
	g.window[g.sent%int64(len(g.window))] = c
	g.sent++
	return out
}

// check verifies that frame answers the oldest request in flight, that a read returns
// the znode's own data, and that neither the zxid nor the znode's version is older than
// what this connection has already seen.
func (g *generator) check(frame []byte) error {
	r := wire.NewReader(frame)
	xid, zxid, code := r.Int(), r.Long(), wire.Code(r.Int())
	c := g.window[g.received%int64(len(g.window))]
	switch {
	case g.received == g.sent || xid != xidOf(g.received):
		return fmt.Errorf("got a reply to xid %d, out of turn", xid)
	case code != wire.OK:
		return fmt.Errorf("a request for %s got code %d", nodePath(c.node), code)
	case zxid < g.lastZxid:
		return fmt.Errorf("the zxid went back from %#x to %#x", g.lastZxid, zxid)
	}
	oldest := g.versions[c.node]
	if c.write {
		oldest++
		g.writes++
	} else if data := r.Buf(); len(data) != len(g.value) ||
		binary.BigEndian.Uint32(data) != uint32(c.node) || !bytes.Equal(data[tagSize:], g.value[tagSize:]) {
		return fmt.Errorf("%s has the wrong data", nodePath(c.node))
	}
	stat := r.Stat()
	if r.Err() != nil || len(r.Rest()) > 0 || int(stat.DataLength) != len(g.value) || stat.Version < oldest {
		return fmt.Errorf("%s has the wrong Stat: %+v, where version %d or later is due", nodePath(c.node), stat, oldest)
	}
	g.versions[c.node], g.lastZxid = stat.Version, zxid
	g.received++
	return nil
}

// readFrames makes one read from sock into the spare capacity of the buffer `in`, and calls
// the function `handle` for each complete frame. It returns the same buffer, which then holds
// only the start of the next frame, if any has arrived.
func readFrames(sock net.Conn, in []byte, handle func(frame []byte) error) ([]byte, error) {
	n, err := sock.Read(in[len(in):cap(in)])
	if err != nil {
		return nil, err
	}
	rest := in[:len(in)+n]
	for len(rest) >= 4 {
		end := 4 + int(binary.BigEndian.Uint32(rest))
		if end > cap(in) {
			return nil, fmt.Errorf("got a frame of %d bytes", end)
		}
		if end > len(rest) {
			break
		}
		if err := handle(rest[4:end]); err != nil {
			return nil, err
		}
		rest = rest[end:]
	}
	return append(in[:0], rest...), nil
}
