// Package refusal names the reasons for which a server turns a connection away.
//
// The code that refuses a connection picks the Reason, and adds free text for the log.
// Metrics count by Reason alone, so the wording of that text can change freely.
package refusal

import "net/netip"

// A Reason is why a server closed a connection, or did not accept it.
type Reason uint8

const (
	// MaxClientCnxns means that the client's address has too many connections.
	MaxClientCnxns Reason = iota
	// MaxCnxns means that the server has too many connections, or too few file descriptors left.
	MaxCnxns
	// ClientAhead means that the client has seen a later zxid than this server has.
	ClientAhead
	// ReadOnly means that a server in read-only mode cannot give the client a session.
	ReadOnly
	// TLS means that the TLS handshake failed, or that only one side speaks TLS.
	TLS
	// Auth means that the other side failed to authenticate, or did not try although
	// authentication is required.
	Auth
	// Handshake means that the first message was late, malformed or too long.
	Handshake
	// TooLarge means that a request, a reply or the connection's state is over its limit.
	TooLarge
	// SlowClient means that the client does not read what it is sent, or stopped in mid-request.
	SlowClient
	// Other covers the rest, such as a malformed request.
	Other
	// Banned means that the operator has banned the client's address or user.
	Banned

	// Count is the number of reasons.
	Count = int(iota)
)

// String returns the reason's label in the metric zooid_refused_connections.
// Dashboards depend on these labels, so they never change.
func (r Reason) String() string {
	return [Count]string{
		MaxClientCnxns: "max_client_cnxns",
		MaxCnxns:       "max_cnxns",
		ClientAhead:    "client_ahead",
		ReadOnly:       "read_only",
		TLS:            "tls",
		Auth:           "auth",
		Handshake:      "handshake",
		TooLarge:       "too_large",
		SlowClient:     "slow_client",
		Other:          "other",
		Banned:         "banned",
	}[r]
}

// A Func is told of each refusal. The parameter `detail` is a sentence for the log.
// A Func may be called from any goroutine, with locks held, so it must not wait.
type Func func(remote netip.AddrPort, reason Reason, detail string)
