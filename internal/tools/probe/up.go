package probe

import (
	"context"
	"crypto/tls"
	"net"
	"slices"

	"github.com/zooid/zooid/internal/core/quorum"
)

// Up reports whether the server described by a line of the membership can be counted on for
// a quorum: the server is serving, and gives no reason why it is not ready. If the line has
// no client port, Up can only check that an election port accepts a connection.
func Up(ctx context.Context, line quorum.Member, secure *tls.Config) bool {
	if line.ClientAddr == "" {
		return slices.ContainsFunc(line.ElectionAddrs(), func(addr string) bool {
			conn, err := (&net.Dialer{Timeout: answerTimeout}).DialContext(ctx, "tcp", addr)
			return err == nil && conn.Close() == nil
		})
	}
	// The line names the plain client port, but that port may also accept TLS, or only TLS.
	// Try plain first, and then TLS.
	return slices.ContainsFunc(clientAddrs(line), func(addr string) bool {
		return serves(ctx, addr, nil) || secure != nil && serves(ctx, addr, secure)
	})
}

// clientAddrs returns the addresses at which to try a server's client port. If the line's
// client host is a wildcard, it uses the hosts of the server's quorum addresses.
func clientAddrs(line quorum.Member) (addrs []string) {
	host, port, _ := net.SplitHostPort(line.ClientListenAddr())
	if host != "" {
		return []string{line.ClientAddr}
	}
	for _, addr := range line.QuorumAddrs() {
		host, _, _ := net.SplitHostPort(addr)
		addrs = append(addrs, net.JoinHostPort(host, port))
	}
	return addrs
}

func serves(ctx context.Context, addr string, secure *tls.Config) bool {
	p := prober{secure, answerTimeout}
	m := p.ask(ctx, addr)
	p.askReady(ctx, &m)
	return m.NotReady == "" && slices.Contains([]string{"leader", "follower", "observer"}, m.Role)
}
