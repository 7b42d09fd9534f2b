package config

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/core/quorum"
)

// parseMember parses the value of a server.N line, which has the form
//
//	host:port:port[:role]{|host:port:port[:role]}[;[[host:]port][;[host:]port]]
//
// The last address is for TLS clients, and Apache accepts it only in releases after 3.9. The
// errors do not quote the value, so the caller decides whether it is safe to show.
func parseMember(id int64, text string) (quorum.Member, error) {
	peers, clients, _ := strings.Cut(text, ";")
	var quorumAddrs, electionAddrs []string
	var role string
	for peer := range strings.SplitSeq(peers, "|") {
		host, rest := cutHost(trim(peer))
		fields := strings.Split(strings.TrimRight(rest, ":"), ":")
		if len(fields) < 2 || len(fields) > 3 || !isHost(host) {
			return quorum.Member{}, errors.New("write host:quorumPort:electionPort[:observer][;clientPort], with an IPv6 host in brackets")
		}
		quorumPort, quorumOK := parsePort(fields[0])
		electionPort, electionOK := parsePort(fields[1])
		if !quorumOK || !electionOK {
			return quorum.Member{}, errors.New("write two ports from 1 to 65535 after the host, and no comment")
		}
		if quorumPort == electionPort {
			return quorum.Member{}, errors.New("give the quorum and the election a port each")
		}
		quorumAddrs = append(quorumAddrs, joinAddr(host, quorumPort))
		electionAddrs = append(electionAddrs, joinAddr(host, electionPort))
		if len(fields) == 2 {
			continue
		}
		given := strings.ToLower(trim(fields[2]))
		if given != "participant" && given != "observer" {
			return quorum.Member{}, errors.New("the role must be participant or observer; a client port goes after a semicolon")
		}
		if role != "" && role != given {
			return quorum.Member{}, errors.New("give all of its addresses the same role")
		}
		role = given
	}
	m := quorum.Member{ID: id, QuorumAddr: strings.Join(quorumAddrs, "|"), ElectionAddr: strings.Join(electionAddrs, "|"), Observer: role == "observer"}
	plain, secure, _ := strings.Cut(clients, ";")
	var plainOK, secureOK bool
	m.ClientAddr, plainOK = parseClientAddr(plain)
	m.SecureClientAddr, secureOK = parseClientAddr(secure)
	if !plainOK || !secureOK {
		return quorum.Member{}, errors.New("write clientPort or host:clientPort after the semicolon, and no comment")
	}
	return m, nil
}

// parseClientAddr parses a client address of the form port or host:port. An empty text is valid,
// and gives an empty address.
func parseClientAddr(text string) (addr string, ok bool) {
	text = trim(text)
	if text == "" {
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

// isHost reports whether host is an IP address or a plausible host name. It allows no character
// that is special in a Java properties file, because Apache peers parse a membership's text as
// such a file.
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
