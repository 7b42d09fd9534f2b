package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// A Member is one server.N line, with what group and weight lines say of it.
type Member struct {
	ID int64
	// QuorumAddr and ElectionAddr are host:port, unresolved. A server with several
	// addresses has a | between them.
	QuorumAddr, ElectionAddr string
	// ClientAddr and SecureClientAddr are empty unless the line has them.
	ClientAddr, SecureClientAddr string
	Observer                     bool
	// Grouped holds for all voters or none. Without it, Group and Weight are 0.
	Grouped       bool
	Group, Weight int64
}

// QuorumAddrs returns each address of the quorum port.
func (m Member) QuorumAddrs() []string { return strings.Split(m.QuorumAddr, "|") }

// ElectionAddrs returns each address of the election port.
func (m Member) ElectionAddrs() []string { return strings.Split(m.ElectionAddr, "|") }

// ClientListenAddr returns ClientAddr with a wildcard host left out, so that it
// takes IPv4 and IPv6 alike.
func (m Member) ClientListenAddr() string { return listenAddr(m.ClientAddr) }

// SecureListenAddr is ClientListenAddr for SecureClientAddr.
func (m Member) SecureListenAddr() string { return listenAddr(m.SecureClientAddr) }

func listenAddr(addr string) string {
	if host, port, err := net.SplitHostPort(addr); err == nil && isWildcard(host) {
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
	return joinAddr(host, int(ap.Port()))
}

// parseMember reads host:port:port[:role]{|host:port:port[:role]}[;[[host:]port][;[host:]port]].
// The last address is for TLS clients, which Apache takes after 3.9. Its errors do not repeat the text.
func parseMember(id int64, text string) (Member, error) {
	peers, clients, _ := strings.Cut(text, ";")
	var quorum, election []string
	var role string
	for peer := range strings.SplitSeq(peers, "|") {
		host, rest := cutHost(trim(peer))
		fields := strings.Split(strings.TrimRight(rest, ":"), ":")
		if len(fields) < 2 || len(fields) > 3 || !isHost(host) {
			return Member{}, errors.New("write host:quorumPort:electionPort[:observer][;clientPort], with an IPv6 host in brackets")
		}
		quorumPort, quorumOK := parsePort(fields[0])
		electionPort, electionOK := parsePort(fields[1])
		if !quorumOK || !electionOK {
			return Member{}, errors.New("write two ports from 1 to 65535 after the host, and no comment")
		}
		if quorumPort == electionPort {
			return Member{}, errors.New("give the quorum and the election a port each")
		}
		quorum, election = append(quorum, joinAddr(host, quorumPort)), append(election, joinAddr(host, electionPort))
		if len(fields) == 2 {
			continue
		}
		given := strings.ToLower(trim(fields[2]))
		if given != "participant" && given != "observer" {
			return Member{}, errors.New("the role must be participant or observer; a client port goes after a semicolon")
		}
		if role != "" && role != given {
			return Member{}, errors.New("give all of its addresses the same role")
		}
		role = given
	}
	m := Member{ID: id, QuorumAddr: strings.Join(quorum, "|"), ElectionAddr: strings.Join(election, "|"), Observer: role == "observer"}
	plain, secure, _ := strings.Cut(clients, ";")
	var plainOK, secureOK bool
	m.ClientAddr, plainOK = parseClientAddr(plain)
	m.SecureClientAddr, secureOK = parseClientAddr(secure)
	if !plainOK || !secureOK {
		return Member{}, errors.New("write clientPort or host:clientPort after the semicolon, and no comment")
	}
	return m, nil
}

// parseClientAddr reads [[host:]port].
func parseClientAddr(text string) (addr string, ok bool) {
	if text = trim(text); text == "" {
		return "", true
	}
	host, portText := "0.0.0.0", text
	if strings.Contains(text, ":") {
		host, portText = cutHost(text)
	}
	port, ok := parsePort(portText)
	return joinAddr(host, port), ok && isHost(host)
}

// cutHost splits at the colon that follows a host, and drops the host's brackets.
func cutHost(s string) (host, rest string) {
	if inner, bracketed := strings.CutPrefix(s, "["); bracketed {
		host, rest, _ = strings.Cut(inner, "]:")
	} else {
		host, rest, _ = strings.Cut(s, ":")
	}
	return trim(host), rest
}

// isHost admits only characters that mean nothing in a properties file,
// because Java peers parse a Membership's text as one.
func isHost(host string) bool {
	name := host
	if ip, err := netip.ParseAddr(host); err == nil {
		name = ip.Zone()
	}
	return host != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !isAlphanumeric(r) && !strings.ContainsRune(".-_", r)
	})
}

func parsePort(s string) (int, bool) {
	port, err := strconv.Atoi(trim(s))
	return port, err == nil && 1 <= port && port <= maxPort
}

func joinAddr(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
