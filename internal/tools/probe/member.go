// Package probe finds out from outside how an ensemble is doing. It works on
// Apache servers too, and needs no word in 4lw.commands.whitelist.
package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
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

// The roles that a server has while it answers for none.
const (
	Unreachable = "unreachable"
	NotServing  = "not serving"
)

// A Member is what one server says of itself. Its JSON form is that of zooid status.
type Member struct {
	Address string `json:"address"`
	// Role is leader, follower, observer, standalone, read-only, NotServing or Unreachable.
	Role    string `json:"role"`
	Kind    string `json:"kind,omitempty"` // zooid or apache
	Version string `json:"version,omitempty"`
	Zxid    string `json:"zxid,omitempty"`
	// Lag counts the txns that the leader had, and that it has yet to apply.
	Lag   int64 `json:"lag"`
	Nodes int   `json:"nodes"`
	// Sessions counts the clients connected to it.
	Sessions int    `json:"sessions"`
	Error    string `json:"error,omitempty"`
	// NotReady is the reason that a zooid server gives for not being ready.
	NotReady string `json:"notReady,omitempty"`
	// NeedsOperator says that the reason is more than a wait for a leader, or a stop.
	NeedsOperator bool `json:"needsOperator,omitempty"`

	zxid   txn.Zxid
	remote string // the same for two names of one server
}

func ask(ctx context.Context, addr string, secure *tls.Config) Member {
	m := Member{Address: addr, remote: addr}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answer, from, err := exchange(ctx, addr, "srvr", secure)
	if err == nil {
		m.remote, err = from.String(), m.parse(answer)
	}
	if err != nil {
		m.Role, m.Error = Unreachable, err.Error()
	}
	return m
}

// askReady follows ask. A server that does not serve does not say what kind it is,
// so it is asked too.
func (m *Member) askReady(ctx context.Context, secure *tls.Config) {
	if m.Role == Unreachable || m.Kind == "apache" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answer, err := Word(ctx, m.Address, "zrdy", secure)
	verdict, reason, _ := strings.Cut(strings.TrimSpace(answer), ": ")
	switch {
	case verdict == "waiting", verdict == "not ready":
		m.NotReady, m.NeedsOperator = reason, verdict == "not ready"
	case err == nil, errors.Is(err, syscall.ECONNRESET), errors.Is(err, io.ErrUnexpectedEOF):
		// It is ready, or it has hung up as Apache and older releases of zooid do.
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
	connections, _ := strconv.Atoi(fields["Connections"])
	m.Sessions = max(0, connections-1) // one is the question's own
	return nil
}

// tooOld reports whether it is an Apache server from before 3.6.0.
func (m *Member) tooOld() bool {
	var major, minor int
	_, err := fmt.Sscanf(m.Version, "%d.%d", &major, &minor)
	return m.Kind == "apache" && err == nil && (major < 3 || major == 3 && minor < 6)
}

// behind counts from the start of the leader's epoch at most: a server that
// serves has all that came before.
func (m *Member) behind(leader txn.Zxid) int64 {
	return max(0, int64(leader-max(m.zxid, txn.MakeZxid(leader.Epoch(), 0))))
}
