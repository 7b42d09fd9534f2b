package quorum

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// A Member is one server of an ensemble: its server.N line, and what the group and
// weight lines say about it.
type Member struct {
	ID int64
	// QuorumAddr and ElectionAddr are host:port, unresolved. If a server has
	// several addresses, they are separated by "|".
	QuorumAddr, ElectionAddr string
	// ClientAddr and SecureClientAddr are empty unless the line has them.
	ClientAddr, SecureClientAddr string
	Observer                     bool
	// Grouped means that the ensemble has group lines. It is the same for all voters.
	// If it is false, Group and Weight are 0.
	Grouped       bool
	Group, Weight int64
}

// QuorumAddrs returns each address of the quorum port.
func (m Member) QuorumAddrs() []string { return strings.Split(m.QuorumAddr, "|") }

// ElectionAddrs returns each address of the election port.
func (m Member) ElectionAddrs() []string { return strings.Split(m.ElectionAddr, "|") }

// ClientListenAddr returns ClientAddr without its host if that is a wildcard, so that
// a listener on it accepts both IPv4 and IPv6.
func (m Member) ClientListenAddr() string { return listenAddr(m.ClientAddr) }

// SecureListenAddr returns SecureClientAddr without its host if that is a wildcard.
func (m Member) SecureListenAddr() string { return listenAddr(m.SecureClientAddr) }

func listenAddr(addr string) string {
	if host, port, err := net.SplitHostPort(addr); err == nil && IsWildcard(host) {
		return ":" + port
	}
	return addr
}

// String returns the member's line as Apache writes it.
func (m Member) String() string {
	role := "participant"
	if m.Observer {
		role = "observer"
	}
	addrs := m.QuorumAddrs()
	for i, election := range m.ElectionAddrs() {
		_, port, _ := net.SplitHostPort(election)
		addrs[i] = JavaAddr(addrs[i]) + ":" + port
	}
	line := fmt.Sprintf("server.%d=%s:%s", m.ID, strings.Join(addrs, "|"), role)
	return strings.TrimRight(line+";"+JavaAddr(m.ClientAddr)+";"+JavaAddr(m.SecureClientAddr), ";")
}

// JavaAddr writes host:port as Java does, which never shortens an IPv6 address.
func JavaAddr(addr string) string {
	ap, err := netip.ParseAddrPort(addr)
	if err != nil {
		if strings.HasPrefix(addr, ":") {
			return "0.0.0.0" + addr
		}
		return addr
	}
	ip := ap.Addr().Unmap()
	if ip.Is4() {
		return netip.AddrPortFrom(ip, ap.Port()).String()
	}
	var groups []string
	for b, i := ip.As16(), 0; i < len(b); i += 2 {
		groups = append(groups, strconv.FormatUint(uint64(b[i])<<8|uint64(b[i+1]), 16))
	}
	host := strings.Join(groups, ":")
	if ip.Zone() != "" {
		host += "%" + ip.Zone()
	}
	return net.JoinHostPort(host, strconv.Itoa(int(ap.Port())))
}

// IsWildcard reports whether host stands for every address of the machine.
func IsWildcard(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "" || err == nil && ip.IsUnspecified()
}
