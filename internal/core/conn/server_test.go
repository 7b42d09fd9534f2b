package conn

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/clock"
	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const (
	maxFrame       = 1<<20 - 1
	sessionTimeout = 30 * time.Second
)

// A server plays the part of a standalone replica around a Hub. It has no disk, and its
// clock moves only when a test moves it.
type server struct {
	*Hub
	t        *testing.T
	preparer *prepare.Preparer
	now      time.Duration
	clock    clock.Clock
	zxid     txn.Zxid
	session  int64
	exceeded []string
	// proposed holds the requests that have been sent and not yet answered, oldest first.
	proposed []proposal
}

func newServer(t *testing.T) *server {
	hash, err := acl.DigestHash("SHA1")
	if err != nil {
		t.Fatal(err)
	}
	policy, nodes := &acl.Policy{Hash: hash}, tree.New(tree.Options{ExtendedTypes: true})
	t.Cleanup(nodes.Close)
	s := &server{t: t, preparer: prepare.New(nodes, prepare.Options{Policy: policy, ExtendedTypes: true, Digests: true, MaxTxn: 2 * maxFrame})}
	s.Hub = NewHub(Options{
		Policy: policy, Limits: DefaultLimits(), Clock: &s.clock, MaxFrame: maxFrame, Tick: time.Second, Pool: true,
		Refused: func(_ netip.AddrPort, reason refusal.Reason, detail string) {
			s.exceeded = append(s.exceeded, reason.String()+": "+detail)
		},
	}, new(sync.RWMutex))
	s.SetTree(nodes)
	s.Lease(Forever, 0)
	return s
}

func (s *server) stamp() prepare.Stamp {
	s.zxid++
	return prepare.Stamp{Zxid: s.zxid, Time: 1000}
}

func (s *server) commit(payload []byte) {
	s.t.Helper()
	var x txn.Txn
	if err := x.Decode(payload); err != nil {
		s.t.Fatal(err)
	}
	waiting := s.Awaiting(&x, s.now)
	var stats []wire.Stat
	s.tree.Apply(&x, func(e *tree.Effect) {
		s.FireWatches(x.Zxid, e)
		if e.Op != wire.OpDelete {
			stats = append(stats, e.Stat)
		}
	})
	s.Applied(&x)
	if waiting != nil {
		waiting.Committed(&x, stats, s.now)
	}
	if x.Type == wire.OpCloseSession {
		s.CloseSession(x.Session)
	}
	s.preparer.Applied(x.Zxid)
	if x.HasDigest && x.Digest != s.tree.Digest() {
		s.t.Fatalf("the tree's digest is %d after %+v", s.tree.Digest(), x)
	}
}

// A proposal is a request that a connection has sent. A nil payload stands for a sync request.
type proposal struct {
	from    *Conn
	payload []byte
}

func (s *server) propose(c *Conn, req *wire.Request) {
	p := proposal{from: c}
	if req.Op != wire.OpSync {
		p.payload = s.preparer.Request(s.stamp(), req, wire.OK)
	}
	s.proposed = append(s.proposed, p)
}

// forward turns those of c's queued writes into txns that may be sent now.
func (s *server) forward(c *client) {
	if _, ok := c.Hello(time.Second, sessionTimeout); ok {
		s.session++
		c.Create(s.session, make([]byte, 16))
	}
	s.Submit(c.Conn, false, s.propose)
	s.Dispatch(false, s.propose)
}

// commitNext answers the oldest proposal, and returns the connection that sent it.
func (s *server) commitNext() *Conn {
	s.t.Helper()
	p := s.proposed[0]
	s.proposed = s.proposed[1:]
	if p.payload == nil {
		p.from.Synced(s.now)
	} else {
		s.commit(p.payload)
	}
	s.Dispatch(false, s.propose)
	return p.from
}

// serve forwards c's queued writes, and commits until none is left.
func (s *server) serve(c *client) {
	s.t.Helper()
	for s.forward(c); len(s.proposed) > 0; {
		s.commitNext()
	}
	s.Flush()
}

// A socket is the Transport of a client.
type socket struct {
	wakes, resumes int
	closed         bool
}

func (s *socket) Wake()   { s.wakes++ }
func (s *socket) Resume() { s.resumes++ }
func (s *socket) Close()  { s.closed = true }

type client struct {
	*Conn
	socket *socket
	server *server
	input  []byte // not yet taken by the Conn
	unread []byte
}

func (s *server) dial() *client {
	c := &client{socket: new(socket), server: s}
	c.Conn = s.Open(netip.MustParseAddrPort("127.0.0.1:5000"), c.socket, s.now)
	return c
}

func hello() []byte { return (&wire.Hello{Timeout: 1 << 30, HasReadOnly: true}).AppendClient(nil) }

// connect returns a client with a new session. Creating the session uses up one zxid.
func (s *server) connect() *client {
	s.t.Helper()
	c := s.dial()
	c.send(hello())
	if frames := c.frames(); len(frames) != 1 {
		s.t.Fatalf("the handshake got %x", frames)
	}
	return c
}

// feed calls Feed once. It neither commits writes nor takes the output.
func (c *client) feed(frames ...[]byte) Fed {
	c.input = append(c.input, slices.Concat(frames...)...)
	fed := c.Feed(c.input, c.server.now)
	c.input = c.input[fed.Used:]
	return fed
}

// send feeds the frames to the Conn, commits its writes and collects its output, until the
// Conn has consumed all input.
func (c *client) send(frames ...[]byte) {
	c.server.t.Helper()
	for fed := c.feed(frames...); ; fed = c.feed() {
		if fed.Forward {
			c.server.serve(c)
		}
		if wrote := c.collect(); !fed.Full && !fed.More {
			return
		} else if !wrote && !fed.Forward && fed.Work == 0 && fed.Used == 0 {
			c.server.t.Fatal("the connection is full, and nothing will empty it")
		}
	}
}

// unsent returns the requests that c may send to the leader now.
func (c *client) unsent(syncByTxn bool) (sent []wire.Request) {
	c.server.Submit(c.Conn, syncByTxn, func(_ *Conn, req *wire.Request) { sent = append(sent, *req) })
	return sent
}

func (c *client) collect() (wrote bool) {
	for out := c.Take(c.server.now); out != nil; out = c.Take(c.server.now) {
		c.unread, wrote = append(c.unread, out...), true
		c.Written(out)
	}
	return wrote
}

// frames returns what has been sent to the client since the last call.
func (c *client) frames() (frames [][]byte) {
	c.server.t.Helper()
	c.collect()
	r := wire.NewReader(c.unread)
	for len(r.Rest()) > 0 {
		frames = append(frames, r.Buf())
	}
	if r.Err() != nil {
		c.server.t.Fatalf("the output is no run of frames: %x", c.unread)
	}
	c.unread = nil
	return frames
}

// want checks the next frames, each given as "xid@zxid code" or "event type@zxid path".
// It returns their bodies.
func (c *client) want(want ...string) (bodies [][]byte) {
	c.server.t.Helper()
	var got []string
	for _, frame := range c.frames() {
		r := wire.NewReader(frame)
		xid, zxid, code := r.Int(), r.Long(), r.Int()
		bodies = append(bodies, r.Rest())
		if xid == wire.XidEvent {
			event, _ := r.Int(), r.Int()
			got = append(got, fmt.Sprintf("event %d@%d %s", event, zxid, r.Buf()))
		} else {
			got = append(got, fmt.Sprintf("%d@%d %d", xid, zxid, code))
		}
	}
	if !slices.Equal(got, want) {
		c.server.t.Fatalf("got %q, want %q", got, want)
	}
	return bodies
}

func (c *client) wantClosed(want bool) {
	c.server.t.Helper()
	if c.socket.closed != want {
		c.server.t.Fatalf("closed is %v, and the limits exceeded are %q", c.socket.closed, c.server.exceeded)
	}
}

// encode returns the fields in Jute, ZooKeeper's wire encoding. A []byte counts as already
// encoded, and is copied as it is.
func encode(fields ...any) (b []byte) {
	for _, field := range fields {
		switch v := field.(type) {
		case int:
			b = wire.AppendInt(b, int32(v))
		case int64:
			b = wire.AppendLong(b, v)
		case bool:
			b = wire.AppendBool(b, v)
		case string:
			b = wire.AppendString(b, v)
		default:
			b = append(b, field.([]byte)...)
		}
	}
	return b
}

func frame(xid int32, op wire.Op, fields ...any) []byte {
	b, mark := wire.BeginRequest(nil, xid, op)
	return wire.EndFrame(append(b, encode(fields...)...), mark)
}

// entry encodes one entry of a multi's request.
func entry(op wire.Op, fields ...any) []byte { return encode(int(op), false, -1, encode(fields...)) }

func multiEnd() []byte { return encode(-1, true, -1) }
func openACL() []byte  { return wire.WorldACL(wire.PermAll) }

func create(xid int32, path string, mode wire.CreateMode) []byte {
	return frame(xid, wire.OpCreate, path, "", openACL(), int(mode))
}

func setData(xid int32, path, data string) []byte { return frame(xid, wire.OpSetData, path, data, -1) }
func ping() []byte                                { return frame(wire.XidPing, wire.OpPing) }
