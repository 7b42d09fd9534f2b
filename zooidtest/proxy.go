package zooidtest

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Proxy stands between a client and the servers, and makes faults that only this client
// sees. It works with any ZooKeeper client. It ends with its Ensemble.
type Proxy struct {
	ensemble  *Ensemble
	ports     []*port
	listeners []net.Listener
	tasks     sync.WaitGroup

	mu sync.Mutex
	// joined is the context of the connections that are open. It is cancelled while the Proxy is
	// isolated.
	joined context.Context
	cut    context.CancelFunc
	// drops lists the calls of DropReply that have not taken effect yet, oldest first.
	drops []*drop
}

type drop struct {
	path string
	done chan struct{}
}

// NewProxy returns a Proxy that leads to the given servers, or to all if none is given.
func (e *Ensemble) NewProxy(servers ...*Server) *Proxy {
	p, err := e.newProxy(servers)
	e.must(err)
	return p
}

func (e *Ensemble) newProxy(servers []*Server) (*Proxy, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, errClosed
	}
	if len(servers) == 0 {
		servers = e.Servers
	}
	p := &Proxy{ensemble: e}
	p.joined, p.cut = context.WithCancel(context.Background())
	e.proxies = append(e.proxies, p)
	for _, s := range servers {
		port, err := openPort(anyPort)
		if err != nil {
			return nil, err
		}
		listener := port.listen()
		p.ports, p.listeners = append(p.ports, port), append(p.listeners, listener)
		p.tasks.Go(func() { p.accept(listener, s.Addr()) })
	}
	return p, nil
}

// Addr returns the connect string that leads through the Proxy.
func (p *Proxy) Addr() string {
	var addrs []string
	for _, port := range p.ports {
		addrs = append(addrs, port.addr())
	}
	return strings.Join(addrs, ",")
}

// Client returns a client that connects through the Proxy, and ends with the test.
func (p *Proxy) Client(t testing.TB) *client.Client {
	t.Helper()
	return connectForTest(t, p.Addr())
}

// Isolate cuts the Proxy's clients off from every server, until Rejoin. Their connections are
// closed, and so is each new one. A session expires if its client stays cut off for its timeout.
func (p *Proxy) Isolate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Rejoin undoes Isolate. It does not wait for a client to reconnect.
func (p *Proxy) Rejoin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.joined.Err() != nil {
		p.joined, p.cut = context.WithCancel(context.Background())
	}
}

// DropReply loses the reply to the next successful write to path or to a node below it. The write
// takes effect, and then the connection ends in place of the reply, so the call fails with
// [client.ErrOutcomeUnknown]. The client can reconnect at once, and keeps its session. The returned
// channel is closed before the client can notice the loss. Each call drops one reply.
//
// A write is a create, a delete, a change of data or of an ACL, or a multi that has one of these.
// Reads, pings, writes that the server refuses, and multis that only check, such as those that
// renew a lease, are answered as usual. path includes the client's chroot, and does not include
// the counter of a sequential node that is yet to be created. A Proxy cannot see into TLS.
func (p *Proxy) DropReply(path string) (dropped <-chan struct{}) {
	if !wire.ValidPath([]byte(path)) {
		p.ensemble.must(fmt.Errorf("DropReply: %q is no path of a node", path))
	}
	d := &drop{path: path, done: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drops = append(p.drops, d)
	return d.done
}

// dropsFor returns the waiting drops that apply to a write of these paths.
func (p *Proxy) dropsFor(paths []string) (found []*drop) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range p.drops {
		below := strings.TrimSuffix(d.path, "/") + "/"
		if slices.ContainsFunc(paths, func(path string) bool { return path == d.path || strings.HasPrefix(path, below) }) {
			found = append(found, d)
		}
	}
	return found
}

// claim uses up the first of the candidates that still waits, and reports whether there was one.
func (p *Proxy) claim(candidates []*drop) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.drops, func(d *drop) bool { return slices.Contains(candidates, d) })
	if i >= 0 {
		close(p.drops[i].done)
		p.drops = slices.Delete(p.drops, i, i+1)
	}
	return i >= 0
}

func (p *Proxy) accept(listener net.Listener, server string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		joined := p.joined
		p.mu.Unlock()
		r := &relay{proxy: p, joined: joined, client: conn.(*net.TCPConn), doomed: map[int32]doomedWrite{}}
		p.tasks.Go(func() { r.run(server) })
	}
}

func (p *Proxy) close() {
	for i, port := range p.ports {
		p.listeners[i].Close()
		port.close()
	}
	p.Isolate()
	p.tasks.Wait()
}
