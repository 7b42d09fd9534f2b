package config

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/core/quorum"
)

// parseMember reads host:port:port[:role]{|host:port:port[:role]}[;[[host:]port][;[host:]port]].
// The last address is for TLS clients, which Apache takes after 3.9. Its errors do not repeat the text.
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
