package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
)

const loopback = "127.0.0.1"

// Ports are taken from below the kernel's range of ephemeral ports, so that no outgoing
// connection can take a server's port while the server is down.
const (
	firstPort  = 12000
	blockSize  = 8
	blockCount = 2400
)

// A value of the type ports is a block of eight consecutive ports. A listener on the first
// port acts as a lock on the whole block: other test processes cannot claim the block, and the
// lock is released when this process ends.
type ports struct {
	lock                     net.Listener
	client, quorum, election int
}

func claimPorts() (ports, error) {
	var err error
	for range 200 {
		var p ports
		if p, err = claimBlock(firstPort + blockSize*rand.N(blockCount)); err == nil {
			return p, nil
		}
	}
	return ports{}, fmt.Errorf("no free ports on %s: %w", loopback, err)
}

func claimBlock(base int) (ports, error) {
	lock, err := listen(base)
	if err != nil {
		return ports{}, err
	}
	// Check the other ports too, because an unrelated program may be using one of them.
	for port := base + 1; port < base+blockSize; port++ {
		probe, err := listen(port)
		if err != nil {
			lock.Close()
			return ports{}, err
		}
		probe.Close()
	}
	return ports{lock: lock, client: base + 1, quorum: base + 2, election: base + 3}, nil
}

// SparePort returns one of four additional ports that are reserved for s. n is from 0 to
// 3.
func (s *Server) SparePort(n int) int { return s.ports.election + 1 + n }

// SpareAddr returns the loopback address with the port SparePort(n).
func (s *Server) SpareAddr(n int) string { return fmt.Sprintf("%s:%d", loopback, s.SparePort(n)) }

func listen(port int) (net.Listener, error) {
	return net.Listen("tcp", fmt.Sprintf("%s:%d", loopback, port))
}

func (p ports) release() { p.lock.Close() }
