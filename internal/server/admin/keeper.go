package admin

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file has the four-letter words of ClickHouse Keeper, which exist only with zooid.keeper=true.

func isKeeperWord(word string) bool {
	return word == "lgif" || word == "ftfl" || word == "apiv" || isKeeperAction(word)
}

// isKeeperAction reports whether a word changes something. A word carries no credentials, so the
// whitelist's * does not cover these.
func isKeeperAction(word string) bool { return word == "csnp" || word == "rqld" || word == "ydld" }

// keeperAction runs and audits a word that changes something. Scripts compare its answer with Keeper's,
// so the reason for a failure goes on a line of its own.
func (m *Monitor) keeperAction(word string, from netip.Addr) (text []byte, done bool) {
	answer, err := word+" is not executed because it is not named in the whitelist.\n", errors.ErrUnsupported
	if slices.Contains(m.Config.FourLetterWords, word) {
		if answer, err = m.runKeeperAction(word); err != nil {
			answer += "\n" + err.Error() + "\n"
		} else {
			m.Log.Info("an operator's request", "to", word, "client", from)
		}
	}
	if m.Audit != nil {
		m.Audit.Admin(from, nil, word, err == nil)
	}
	return []byte(answer), err == nil
}

// senderOf returns the address of the client that has sent a word.
func senderOf(client io.Reader) netip.Addr {
	var from netip.AddrPort
	if socket, ok := client.(net.Conn); ok {
		from, _ = netip.ParseAddrPort(socket.RemoteAddr().String())
	}
	return from.Addr().Unmap()
}

func (m *Monitor) runKeeperAction(word string) (answer string, err error) {
	if word == "csnp" {
		z, err := m.requestSnapshot()
		if err != nil {
			return "Failed to schedule snapshot creation task.", err
		}
		return strconv.FormatInt(int64(z), 10), nil
	}
	request, move := "leadership request to leader.", m.claimLeadership
	if word == "ydld" {
		request, move = "yield "+request, m.yieldLeadership
	}
	if err := move(); err != nil {
		return "Failed to send " + request, err
	}
	return "Sent " + request, nil
}

// requestSnapshot starts a snapshot without waiting for it, and returns a zxid that it will include. It
// shares the limits of the command snapshot.
func (m *Monitor) requestSnapshot() (z txn.Zxid, err error) {
	if m.Config.Monitoring.NoSnapshot {
		return 0, errors.New("admin.snapshot.enabled is false")
	}
	err = m.snapshots.run(m.Config.Monitoring.TransferInterval, func() error {
		return m.whileReady(func() {
			t, _ := m.Replica.Tree()
			z = t.Zxid()
			m.Replica.Snapshot(func(txn.Zxid, error) {})
		})
	})
	return z, err
}

// claimLeadership succeeds only where there is nothing to do, because only a leader can begin a hand-over.
func (m *Monitor) claimLeadership() error {
	if s := m.status(); s.isLeader() || s.mode() == "standalone" {
		return nil
	}
	return fmt.Errorf("a follower cannot ask for the leadership; run zooid leader %d", m.id())
}

// yieldLeadership begins a hand-over to the first member that can take over. As in Keeper, it succeeds
// on a follower.
func (m *Monitor) yieldLeadership() error {
	s := m.status()
	switch {
	case s.mode() == "":
		return errors.New("this server is not serving")
	case m.standalone():
		return errors.New("this server is standalone")
	case !s.isLeader():
		return nil
	}
	refusals := []error{errors.New("no other member can take over")}
	for _, member := range s.Zab.Membership.Members {
		if member.ID == m.id() {
			continue
		}
		err := errEnded
		m.Turn(func() { err = m.Replica.TransferLeadership(member.ID) })
		if err == nil {
			m.Log.Info(fmt.Sprint("make server ", member.ID, " the leader"), eventKey, "operator")
			return nil
		}
		refusals = append(refusals, err)
	}
	return errors.Join(refusals...)
}

// features answers ftfl or apiv.
func (m *Monitor) features(word string) (b []byte) {
	var announced wire.Features
	var apiVersion int
	m.Turn(func() { announced, apiVersion = m.Replica.KeeperFeatures() })
	if word == "apiv" {
		return strconv.AppendInt(nil, int64(apiVersion), 10)
	}
	for f := range wire.FeatureCount {
		b = fmt.Appendf(b, "%v\t%d\n", f, map[bool]int{true: 1}[announced.Has(f)])
	}
	return b
}

// lgif gives zxids for Raft's indexes, and epochs for its terms. A server applies each txn as soon as
// it learns of the commit, so its last zxid stands for all the committed indexes.
func (m *Monitor) lgif(s *status) []byte {
	logs, logsErr := zxidsOfFiles(m.Config.DataLogDir, "log")
	snapshots, snapshotsErr := zxidsOfFiles(m.Config.DataDir, "snapshot")
	if err := errors.Join(logsErr, snapshotsErr); err != nil {
		m.Log.Warn("cannot answer lgif", "error", err)
		return []byte("The data directory cannot be listed.\n")
	}
	first, last := slices.Min(append(logs, s.Zxid)), s.Zxid
	b := fmt.Appendf(nil, "first_log_idx\t%d\nfirst_log_term\t%d\n", int64(first), first.Epoch())
	b = fmt.Appendf(b, "last_log_idx\t%d\nlast_log_term\t%d\n", int64(last), last.Epoch())
	b = fmt.Appendf(b, "last_committed_log_idx\t%[1]d\nleader_committed_log_idx\t%[1]d\ntarget_committed_log_idx\t%[1]d\n", int64(last))
	return fmt.Appendf(b, "last_snapshot_idx\t%d\n", int64(slices.Max(append(snapshots, 0))))
}

// zxidsOfFiles returns the zxids in the names of the finished data files of one kind.
func zxidsOfFiles(dir, kind string) (zxids []txn.Zxid, err error) {
	entries, err := os.ReadDir(versionDir(dir))
	for _, e := range entries {
		digits, found := strings.CutPrefix(strings.TrimSuffix(strings.TrimSuffix(e.Name(), ".gz"), ".snappy"), kind+".")
		if z, err := strconv.ParseUint(digits, 16, 63); found && err == nil {
			zxids = append(zxids, txn.Zxid(z))
		}
	}
	return zxids, err
}
