package probe

import (
	"context"
	"crypto/tls"
	"net"
	"slices"

	"github.com/zooid/zooid/internal/core/quorum"
)

// Up reports whether the server with this line can be counted on for a quorum: it
// serves, and does not say that it is not ready. If the line has no client port, an
// election port that takes a connection is all that can be seen.
func Up(ctx context.Context, line quorum.Member, secure *tls.Config) bool {
	if line.ClientAddr == "" {
		return slices.ContainsFunc(line.ElectionAddrs(), func(addr string) bool {
			conn, err := (&net.Dialer{Timeout: answerTimeout}).DialContext(ctx, "tcp", addr)
			return err == nil && conn.Close() == nil
		})
	}
	// A line names the plain client port, which may take TLS as well or instead.
	return slices.ContainsFunc(clientAddrs(line), func(addr string) bool {
		return serves(ctx, addr, nil) || secure != nil && serves(ctx, addr, secure)
	})
}

// clientAddrs takes a wildcard host to mean the hosts at which peers reach the server.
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
	m := ask(ctx, addr, secure)
	m.askReady(ctx, secure)
	return m.NotReady == "" && slices.Contains([]string{"leader", "follower", "observer"}, m.Role)
}
