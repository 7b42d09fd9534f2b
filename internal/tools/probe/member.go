// Package probe checks the health of an ensemble from outside, as a client. It works on
// Apache servers too, and its health checks need no additions to 4lw.commands.whitelist. The
// caller decides how to show the results.
package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
)

const (
	answerTimeout = 3 * time.Second
	maxAnswer     = 16 << 20
)

// These are the values of Member.Role for a server that reports no mode.
const (
	Unreachable = "unreachable"
	NotServing  = "not serving"
)

// A Member is what one server reports about itself. zooid status --json prints it.
type Member struct {
	Address string `json:"address"`
	// Role is leader, follower, observer, standalone, read-only, NotServing or Unreachable.
	Role    string `json:"role"`
	Kind    string `json:"kind,omitempty"` // zooid or apache
	Version string `json:"version,omitempty"`
	Zxid    string `json:"zxid,omitempty"`
	// Lag is the number of the leader's txns that this server has not yet applied.
	Lag   int64 `json:"lag"`
	Nodes int   `json:"nodes"`
	// Sessions is the number of clients that are connected to this server.
	Sessions int    `json:"sessions"`
	Error    string `json:"error,omitempty"`
	// NotReady is a zooid server's explanation of why it is not ready.
	NotReady string `json:"notReady,omitempty"`
	// NeedsOperator means that the reason in NotReady, such as a full disk, will not pass by
	// itself. It is false for a server that is only waiting for a leader or is stopping.
	NeedsOperator bool `json:"needsOperator,omitempty"`
	// Hint says what to check if the server is unreachable.
	Hint string `json:"hint,omitempty"`
	// Received is the number of requests since the server started, and LatencyMs is their
	// mean latency.
	Received  int64   `json:"-"`
	LatencyMs float64 `json:"-"`

	zxid txn.Zxid
	// remote is the resolved address, which shows when two names lead to the same server.
	remote string
	// uncounted marks a listed address that may be another name of a member that was found.
	uncounted bool
}

func answers(m Member) bool { return m.Role != Unreachable }

func (m *Member) well() bool {
	return m.Zxid != "" && m.Role != "read-only" && m.Lag == 0 && m.NotReady == ""
}

// A prober sends four-letter words, and gives a server the time `limit` for each answer.
type prober struct {
	secure *tls.Config
	limit  time.Duration
}

func (p prober) ask(ctx context.Context, addr string) Member {
	m := Member{Address: addr, remote: addr}
	ctx, cancel := context.WithTimeout(ctx, p.limit)
	defer cancel()
	answer, from, err := exchange(ctx, addr, "srvr", p.secure)
	if err == nil {
		m.remote, err = from.String(), m.parse(answer)
	} else if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Addr != nil {
		m.remote = failed.Addr.String()
	}
	if err != nil {
		m.Role, m.Error, m.Hint = Unreachable, err.Error(), p.hint(err, ctx.Err() != nil)
	}
	return m
}

func (p prober) askAgain(ctx context.Context, m *Member) {
	uncounted := m.uncounted
	*m = p.ask(ctx, m.Address)
	m.uncounted = uncounted
}

func (p prober) askAll(ctx context.Context, addrs []string) []Member {
	e := Ensemble{Members: make([]Member, len(addrs))}
	e.each(func(i int, m *Member) { *m = p.ask(ctx, addrs[i]) })
	return e.Members
}

// hint says what to check after a probe has failed with err.
func (p prober) hint(err error, late bool) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	failed, _ := errors.AsType[*net.OpError](err)
	switch {
	case untrusted:
		return "its certificate is not accepted; check --tls-ca, and that the certificate has this name"
	case late:
		return "it does not answer in time; it may be paused, overloaded or behind a firewall"
	case failed != nil && failed.Op == "dial":
		return "it cannot be reached; check that the server runs, and that this is its client address"
	case p.secure == nil:
		return "it may need TLS (--tls), have too many connections, or not be a ZooKeeper client port"
	}
	return "this port may not speak TLS (leave out the TLS flags), or may need a client certificate (--tls-cert)"
}

// askReady asks a zooid server whether it is ready, and records the answer in m. The Member
// must have come from the method `ask`. A server that is not serving does not reveal
// whether it is zooid or Apache, so such a server is asked too.
func (p prober) askReady(ctx context.Context, m *Member) {
	if m.Role == Unreachable || m.Kind == "apache" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, p.limit)
	defer cancel()
	answer, err := Word(ctx, m.Address, "zrdy", p.secure)
	verdict, reason, _ := strings.Cut(strings.TrimSpace(answer), ": ")
	switch {
	case verdict == "waiting", verdict == "not ready":
		m.NotReady, m.NeedsOperator = reason, verdict == "not ready"
	case err == nil, errors.Is(err, syscall.ECONNRESET), errors.Is(err, io.ErrUnexpectedEOF):
		// The server is ready, or it closed the connection because it does not know the
		// word, as Apache and older releases of zooid do.
	case m.Kind == "zooid":
		m.NotReady = "it did not say whether it is ready: " + err.Error()
	}
}

func (m *Member) parse(srvr string) error {
	if strings.Contains(srvr, "not currently serving") {
		m.Role = NotServing
		return nil
	}
	fields := map[string]string{}
	for line := range strings.Lines(srvr) {
		key, value, _ := strings.Cut(line, ":")
		fields[key] = strings.TrimSpace(value)
	}
	zxid, err := strconv.ParseInt(fields["Zxid"], 0, 64)
	if err != nil || fields["Mode"] == "" {
		return errors.New("its answer to srvr is not ZooKeeper's")
	}
	m.Role, m.zxid, m.Zxid = fields["Mode"], txn.Zxid(zxid), txn.Zxid(zxid).String()
	version, _, _ := strings.Cut(fields["Zookeeper version"], ",")
	m.Kind = "apache"
	m.Version, _, _ = strings.Cut(version, "-")
	if _, own, ok := strings.Cut(version, "-zooid-"); ok {
		m.Kind, m.Version = "zooid", own
	}
	m.Nodes, _ = strconv.Atoi(fields["Node count"])
	m.Received, _ = strconv.ParseInt(fields["Received"], 10, 64)
	_, _ = fmt.Sscanf(fields["Latency min/avg/max"], "%d/%g", new(int), &m.LatencyMs)
	connections, _ := strconv.Atoi(fields["Connections"])
	m.Sessions = max(0, connections-1) // do not count this probe's own connection
	return nil
}

// tooOld reports whether m is an Apache server older than 3.6.0.
func (m *Member) tooOld() bool {
	var major, minor int
	_, err := fmt.Sscanf(m.Version, "%d.%d", &major, &minor)
	return m.Kind == "apache" && err == nil && (major < 3 || major == 3 && minor < 6)
}

// behind returns how many txns m lacks, given the leader's last zxid. It counts only txns of
// the leader's epoch, because a server that is serving has all the txns of earlier epochs.
func (m *Member) behind(leader txn.Zxid) int64 {
	return max(0, int64(leader-max(m.zxid, txn.MakeZxid(leader.Epoch(), 0))))
}
