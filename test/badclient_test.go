package test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// maxRequest is the default of jute.maxbuffer.
const maxRequest = 1<<20 - 1

func length(n int32) []byte { return wire.AppendInt(nil, n) }

func framed(body []byte) []byte { return wire.AppendBuf(nil, body) }

func openSocket(t *testing.T, s *cluster.Server) net.Conn {
	t.Helper()
	sock, err := net.Dial("tcp", s.Addr())
	harness.Check(t, err)
	t.Cleanup(func() { sock.Close() })
	return sock
}

func TestBadHandshakeIsClosedWithoutAReply(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	for name, stream := range map[string][]byte{
		"negative length":   length(-1),
		"huge length":       length(1<<31 - 1),
		"empty frame":       length(0),
		"cut short":         framed(make([]byte, 10)),
		"huge password":     framed(append(make([]byte, 24), length(1<<31-1)...)),
		"negative password": framed(append(make([]byte, 24), length(-2)...)),
		"HTTP":              []byte("GET / HTTP/1.1\r\n\r\n"),
		"unknown word":      []byte("nope"),
	} {
		sock := openSocket(t, s)
		// The deadline is shorter than the server's timeout for a silent client, so a closed
		// connection can only be the server's reaction to the bad bytes.
		harness.Check(t, sock.SetDeadline(time.Now().Add(8*time.Second)))
		_, err := sock.Write(stream)
		harness.Check(t, err)
		if reply, err := io.ReadAll(sock); len(reply) > 0 || err != nil && !rawclient.IsClosed(err) {
			t.Errorf("%s: got %q, %v; want a closed connection", name, reply, err)
		}
	}
	harness.Connect(t, s).OK(get("/"))
}

func TestBadFrameCostsTheConnectionButNotTheSession(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	c := harness.Connect(t, s)
	c.OK(createEphemeral("/mine"))
	for _, stream := range [][]byte{length(-1), length(maxRequest + 1), length(1<<31 - 1), framed([]byte{1, 2, 3})} {
		harness.Check(t, c.SendBytes(stream))
		c.WantClosed()
		c = c.MoveTo(s)
		c.OK(get("/mine"))
	}
}

func TestLargestRequestIsReplicated(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	overhead := len(create("/big", "").Append(nil, 0)) - 4
	data := bytes.Repeat([]byte{'x'}, maxRequest-overhead)
	harness.Connect(t, servers.VotersBut(leader)[0]).OK(create("/big", string(data)))
	if got := wantOneTree(t, servers.Servers)["/big"].Data; got != string(data) {
		t.Errorf("read %d bytes, want %d", len(got), len(data))
	}
}

func TestRequestSentAByteAtATimeIsServed(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	for _, b := range create("/slow", "data").Append(nil, 7) {
		harness.Check(t, c.SendBytes([]byte{b}))
	}
	if f, err := c.Next(); err != nil || f.Xid != 7 || f.Path() != "/slow" {
		t.Errorf("got %v, %v", f, err)
	}
}

func TestMangledRequestsAreAllAnswered(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, servers *cluster.Cluster, s *cluster.Server) {
		random := rand.New(rand.NewPCG(1, 2))
		sound := []rawclient.Request{
			create("/a", "data"), set("/a", "data"), remove("/a"), get("/a"), rawclient.GetChildren("/a", true),
			rawclient.CreateTTL("/t", nil, time.Hour), rawclient.AddWatch("/a", rawclient.RecursiveMode),
			rawclient.SetACL("/missing", wire.WorldACL(wire.PermAll), anyVersion),
			rawclient.Multi(create("/m", ""), rawclient.Check("/m", 0), remove("/m")),
			rawclient.MultiRead(get("/a"), rawclient.GetChildren("/", false)),
			rawclient.SetWatches(0, rawclient.Watches{Data: []string{"/a"}, Recursive: []string{"/b"}}),
		}
		var mangled []rawclient.Request
		for range size(5000) {
			req := sound[random.IntN(len(sound))]
			req.Body = slices.Clone(req.Body)
			copy(req.Body[random.IntN(len(req.Body)):], length([]int32{-1, -2, 0, 1<<31 - 1, random.Int32()}[random.IntN(5)]))
			mangled = append(mangled, req)
		}
		c := harness.Connect(t, s)
		c.Pipeline(mangled...)
		last := c.OK(create("/after", ""), get("/after")).Stat()
		for _, s := range servers.Servers {
			if got := harness.Connect(t, s).OK(rawclient.Sync(), get("/after")).Stat(); got != last {
				t.Errorf("%v has %+v, want %+v", s, got, last)
			}
		}
	}, "-Dzookeeper.extendedTypesEnabled=true")
}

// A misbehaviour describes a group of bad clients: how many there are, whether they
// complete the handshake, and the only bytes that they send after that. These clients
// never read.
type misbehaviour struct {
	clients   int
	handshake bool
	stream    []byte
}

func misbehaviours() []misbehaviour {
	garbage := make([]byte, 8<<10)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(garbage) // ChaCha8.Read cannot fail.
	hello := rawclient.NewSession(harness.LongSession)
	almostWhole := create("/half", string(make([]byte, 1_000_000))).Append(nil, 1)
	return []misbehaviour{
		{50, false, garbage},
		{50, true, garbage},
		{50, false, length(1<<31 - 1)},
		{50, true, append(length(maxRequest+1), garbage...)},
		{50, false, hello.AppendClient(nil)[:20]},
		{100, true, length(maxRequest)},
		{350, true, almostWhole[:len(almostWhole)-1]},
		{150, true, bytes.Repeat(get("/big").Append(nil, 1), 2000)},
		{50, true, bytes.Repeat(get("/big").Append(set("/", "").Append(nil, 1), 2), 200)},
		{100, true, rawclient.AddWatch("/busy", rawclient.RecursiveMode).Append(nil, 1)},
	}
}

// This test does not run in parallel with others, because it loads the whole machine for
// a moment.
func TestAThousandBadClientsDoNotHurtAHealthyOne(t *testing.T) {
	// Build a binary without the race detector, which would multiply the memory that this
	// test measures.
	binary, err := cluster.Build()
	harness.Check(t, err)
	t.Cleanup(binary.Remove)
	_, s := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(1), Binary: binary.Path})

	big := string(bytes.Repeat([]byte{'x'}, 900_000))
	busy := "/busy/" + big[:20_000] // A long path makes large events.
	healthy := harness.Connect(t, s)
	healthy.OK(create("/big", big), create("/busy", ""), create(busy, ""))

	var wg sync.WaitGroup
	for _, m := range misbehaviours() {
		for range size(m.clients) {
			var sock net.Conn
			if m.handshake {
				sock = harness.Connect(t, s).Socket()
			} else {
				sock = openSocket(t, s)
			}
			// Shrink the receive buffer. Otherwise the kernel would buffer the unread replies,
			// and the server would not have to hold them.
			harness.Check(t, sock.(*net.TCPConn).SetReadBuffer(4<<10))
			wg.Go(func() { misbehave(t, sock, m.stream) })
		}
		healthy.OK(set(busy, ""))
	}
	wg.Wait()

	for range size(250) {
		healthy.OK(set(busy, ""), get(busy))
	}
	newcomer := harness.Connect(t, s)
	if got := newcomer.OK(set("/big", big), get("/big")).Data(); string(got) != big {
		t.Errorf("a new client read %d bytes, want %d", len(got), len(big))
	}
	peak, err := s.PeakMemory()
	harness.Check(t, err)
	t.Logf("peak resident memory: %d MB", peak/1e6)
	if peak > 300e6 {
		t.Errorf("the server grew to %d MB, want 300 at most", peak/1e6)
	}
}

// misbehave sends as much of stream as the server accepts. It is not an error if the
// server closes the connection or stops reading.
func misbehave(t *testing.T, sock net.Conn, stream []byte) {
	err := sock.SetWriteDeadline(time.Now().Add(2 * time.Second))
	if err == nil {
		_, err = sock.Write(stream)
	}
	if err != nil && !rawclient.IsClosed(err) && !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error(err)
	}
}
