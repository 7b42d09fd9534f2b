package cluster

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Network carries all traffic between the servers of a cluster with Options.Proxied,
// and lets a test cut or delay that traffic. Client connections do not pass through it.
// Its methods are safe to call from any goroutine.
type Network struct {
	routes  map[pair]*route
	proxies []*proxy
	running sync.WaitGroup
}

type pair struct{ from, to *Server }

// A route is one direction of the traffic between two servers: everything that the
// sender sends to the receiver, whichever of them opened the connection.
type route struct {
	// The sender dials the proxy `quorum` to reach the receiver's quorum port, and the proxy
	// `election` to reach its election port.
	quorum, election *proxy
	tap              atomic.Pointer[Tap]

	mu     sync.Mutex
	healed chan struct{} // nil unless the route is cut; Heal closes it
	delay  time.Duration
	ends   sync.Map // its keys are the open net.Conns to the receiver
}

func (n *Network) open(servers []*Server) error {
	n.routes = map[pair]*route{}
	for _, from := range servers {
		for _, to := range servers {
			if from != to {
				n.routes[pair{from, to}] = &route{}
			}
		}
	}
	for p, out := range n.routes {
		for port, field := range map[int]**proxy{p.to.ports.quorum: &out.quorum, p.to.ports.election: &out.election} {
			var err error
			if *field, err = newProxy(port, out, n.routes[pair{p.to, p.from}]); err != nil {
				return err
			}
			n.proxies = append(n.proxies, *field)
		}
	}
	for _, r := range n.routes {
		r.election.dialBack = r.election.back.election
	}
	for _, p := range n.proxies {
		n.running.Go(func() { p.serve(&n.running) })
	}
	return nil
}

// close stops the proxies, and waits until their connections have ended. The servers must have
// been stopped first, or the wait would never end.
func (n *Network) close() {
	for _, p := range n.proxies {
		p.listener.Close()
	}
	n.Heal()
	n.running.Wait()
}

// Cut blocks the traffic in one direction, from the first server to the second. No byte
// arrives, nor does the closing of a connection, and neither server can open a new
// connection to the other. As with TCP retransmission, what was sent arrives after Heal.
func (n *Network) Cut(from, to *Server) {
	r := n.routes[pair{from, to}]
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.healed == nil {
		r.healed = make(chan struct{})
	}
}

// Split partitions the network: it cuts both directions between every server of the
// first group and every server of the second.
func (n *Network) Split(these, those []*Server) {
	for _, a := range these {
		for _, b := range those {
			n.Cut(a, b)
			n.Cut(b, a)
		}
	}
}

// Slow delays the traffic from the first server to the second. The delay applies to each
// chunk of at most 32 KiB, so it also limits the bandwidth.
func (n *Network) Slow(from, to *Server, delay time.Duration) {
	r := n.routes[pair{from, to}]
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delay = delay
}

// HangUp closes the connections between two servers, but only at the server `to`. That server
// sees them end as if the server `from` had closed them. If the traffic from `to` back to
// `from` is blocked by Cut, `from` does not notice.
func (n *Network) HangUp(from, to *Server) {
	for end := range n.routes[pair{from, to}].ends.Range {
		end.(net.Conn).Close()
	}
}

// Heal undoes every Cut and Slow.
func (n *Network) Heal() {
	for _, r := range n.routes {
		r.mu.Lock()
		if r.healed != nil {
			close(r.healed)
		}
		r.healed, r.delay = nil, 0
		r.mu.Unlock()
	}
}

// track registers a connection to the route's receiver, so that HangUp can close it. The
// returned function closes the connection and unregisters it.
func (r *route) track(end net.Conn) func() {
	r.ends.Store(end, nil)
	return func() {
		r.ends.Delete(end)
		end.Close()
	}
}

// awaitOpen blocks while the route is cut, and then sleeps for the route's delay.
func (r *route) awaitOpen() {
	r.mu.Lock()
	healed, delay := r.healed, r.delay
	r.mu.Unlock()
	if healed != nil {
		<-healed
	}
	time.Sleep(delay)
}

// pump copies bytes along the route until the sender closes its end. It ignores write errors:
// the sender must learn that the receiver has gone only from the traffic in the opposite
// direction, which may be cut.
func (r *route) pump(receiver net.Conn, sender io.Reader) {
	piece := make([]byte, 32<<10)
	for {
		n, err := sender.Read(piece)
		r.awaitOpen()
		if err != nil {
			_ = receiver.(*net.TCPConn).CloseWrite()
			return
		}
		_, _ = receiver.Write(piece[:n])
	}
}
