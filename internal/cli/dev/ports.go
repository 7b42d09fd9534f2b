package dev

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"syscall"

	"github.com/zooid/zooid/internal/core/quorum"
)

// Peer ports are chosen below the ephemeral port ranges of Linux and macOS. Otherwise an
// outgoing connection could take a server's port while that server is down.
const (
	firstPeerPort = 20000
	peerPorts     = 12000
)

const (
	// DefaultClientPort is the first server's client port unless the user chooses another.
	DefaultClientPort = 2181
	defaultAdminPort  = 8080
)

// A member is one server of a dev ensemble.
type member struct {
	quorum.Member
	adminAddr string
}

// assignPorts returns the members of an ensemble, on ports that are free now.
func assignPorts(s Shape, firstClientPort int) ([]member, error) {
	// Keep every port bound until this function returns, so that no port is assigned twice.
	var held []net.Listener
	defer func() {
		for _, l := range held {
			l.Close()
		}
	}()
	hold := func(port int) (string, error) {
		addr := fmt.Sprintf("127.0.0.1:%d", port)
		l, err := net.Listen("tcp", addr)
		if err == nil {
			held = append(held, l)
		}
		return addr, err
	}

	members := make([]member, s.size())
	for i := range members {
		addr, err := hold(firstClientPort + i)
		if errors.Is(err, syscall.EADDRINUSE) {
			return nil, fmt.Errorf("client port %d is in use; stop what listens there, or choose other ports with --port", firstClientPort+i)
		}
		if err != nil {
			return nil, fmt.Errorf("%w; choose other ports with --port", err)
		}
		members[i].Member = quorum.Member{ID: int64(i + 1), ClientAddr: addr, Observer: i >= s.Servers}
	}

	var free []string
	for _, offset := range rand.Perm(peerPorts) {
		addr, err := hold(firstPeerPort + offset)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		if err != nil {
			return nil, err
		}
		free = append(free, addr)
		if len(free) == 3*len(members) {
			for i := range members {
				m := &members[i]
				m.QuorumAddr, m.ElectionAddr, m.adminAddr = free[3*i], free[3*i+1], free[3*i+2]
				// Try the default admin ports only if the ensemble also uses the default
				// client ports.
				if firstClientPort != DefaultClientPort {
					continue
				}
				if addr, err := hold(defaultAdminPort + i); err == nil {
					m.adminAddr = addr
				}
			}
			return members, nil
		}
	}
	return nil, fmt.Errorf("too few ports from %d to %d are free for the servers to talk on", firstPeerPort, firstPeerPort+peerPorts-1)
}
