package cluster

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Network stands between the servers of a cluster with Options.Proxied. It
// never touches clients. Any goroutine may use it.
type Network struct {
	routes  map[pair]*route
	proxies []*proxy
	running sync.WaitGroup
}

type pair struct{ from, to *Server }

// A route is all the traffic from one server to another, whichever dialled.
type route struct {
	// The proxies that the sender dials.
	quorum, election *proxy
	tap              atomic.Pointer[Tap]

	mu     sync.Mutex
	healed chan struct{} // nil unless cut
	delay  time.Duration
	ends   sync.Map // of net.Conn: the connections to the receiver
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

// close needs the servers to be gone, which ends every connection.
func (n *Network) close() {
	for _, p := range n.proxies {
		p.listener.Close()
	}
	n.Heal()
	n.running.Wait()
}

// Cut black-holes what from sends to to: no byte and no close arrives, and neither
// can make a new connection. As with TCP, what was sent arrives after Heal.
func (n *Network) Cut(from, to *Server) {
	r := n.routes[pair{from, to}]
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.healed == nil {
		r.healed = make(chan struct{})
	}
}

// Split cuts both directions between each of these and each of those.
func (n *Network) Split(these, those []*Server) {
	for _, a := range these {
		for _, b := range those {
			n.Cut(a, b)
			n.Cut(b, a)
		}
	}
}

// Slow delays each piece, of at most 32 KiB, that from sends to to.
func (n *Network) Slow(from, to *Server, delay time.Duration) {
	r := n.routes[pair{from, to}]
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delay = delay
}

// HangUp makes it seem to to that from has closed their connections. If the way
// back is cut, from knows nothing of it.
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

// track notes a connection to the receiver, and returns what closes it.
func (r *route) track(end net.Conn) func() {
	r.ends.Store(end, nil)
	return func() {
		r.ends.Delete(end)
		end.Close()
	}
}

// awaitOpen waits until something may travel the route.
func (r *route) awaitOpen() {
	r.mu.Lock()
	healed, delay := r.healed, r.delay
	r.mu.Unlock()
	if healed != nil {
		<-healed
	}
	time.Sleep(delay)
}

// pump copies until the sender is done. It ignores a receiver that has gone,
// since that news must travel the opposite route.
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
