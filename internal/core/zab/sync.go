package zab

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// beginSync handles the first packet of this server's synchronization with its leader. That is
// a DIFF if this server only lacks txns, a TRUNC if it must drop some first, or a SNAP if it
// gets the leader's whole state.
func (f *follower) beginSync(pk *packet) error {
	last := f.log.Last()
	f.phase = syncing
	// Forget any proposed membership, because the leader sends it again if it still stands. If
	// the synchronization breaks off, recoverPendingChange finds it in the log.
	f.setMemberships(f.members, nil)
	if compared, differs := f.state.DigestChecks(); !f.extended && !differs {
		f.digestsBeforeSync = &compared
	}
	switch {
	case pk.zxid.Epoch() > f.epoch, pk.kind == trunc && pk.zxid > f.reported:
		return fmt.Errorf("it began a sync with a packet of type %d for %v", pk.kind, pk.zxid)
	case pk.kind == snap:
		f.stats.Snaps++
		f.incoming = &incoming{state: f.opts.Transfer.ReceiveSnapshot(pk.zxid), last: pk.zxid}
		f.resentUpTo, f.committed, f.link.read = pk.zxid, pk.zxid, f.readSnapshot
	case pk.kind != diff && pk.kind != trunc:
		return fmt.Errorf("it began a sync with a packet of type %d", pk.kind)
	case f.integrity.Lost(), f.reported != last:
		// This server reported zxid 0, because its data is unusable or it wants a snapshot. The
		// leader is sending every txn from the start. Apache does that if its ensemble is new.
		// Build on an empty tree.
		f.incoming = &incoming{state: f.opts.Transfer.EmptyState()}
	case f.integrity.Trust() == profile.Empty && pk.zxid.Counter() != 0:
		// An empty server also builds its first history separately, and installs it in one step.
		// If it logged the txns one by one and crashed, it would come back looking like a trusted
		// server that merely lags.
		f.incoming = &incoming{state: f.opts.Transfer.EmptyState()}
	case pk.kind == diff:
		f.stats.Diffs++
		f.committed = last
	case last.Epoch() == f.epoch:
		// An Apache leader truncates a returning follower to the last txn that it has applied, but
		// still counts that follower's ACKs for later ones. Dropping those txns could lose a
		// commit. So keep them, and skip them when the leader sends them again.
		f.stats.Truncs++
		f.resentUpTo, f.committed = last, pk.zxid
	default:
		if err := f.keepCommitted(pk.zxid); err != nil {
			return err
		}
		f.stats.Truncs++
		f.truncate(pk.zxid)
	}
	f.opts.Logger.Info("synchronizing", "by", map[packetType]string{diff: "DIFF", trunc: "TRUNC", snap: "SNAP"}[pk.kind], "from", f.reported, "event", "sync")
	return nil
}

// firstDigestDiffers reports whether this server's tree failed the first check against the
// leader's digest after an Apache leader synchronized it. This server's history was then not a
// prefix of the leader's, although the zxids suggested that it was.
func (f *follower) firstDigestDiffers() bool {
	compared, differs := f.state.DigestChecks()
	if f.digestsBeforeSync == nil || compared == *f.digestsBeforeSync {
		return false
	}
	f.digestsBeforeSync = nil
	return differs && f.state.DigestIsPortable()
}

func (f *follower) truncate(z txn.Zxid) {
	var reached bool
	proceed := f.holdUntil(func() {
		f.committed = f.log.Last()
		if reached {
			return
		}
		// Reconnect to the same leader without an election, since it may need this server for its
		// quorum.
		f.opts.Logger.Info("the log cannot be cut back, so this server asks for a snapshot", "zxid", z)
		f.wantSnap = true
		f.end()
		f.follow().votedForLeader = f.votedForLeader
	})
	f.log.Truncate(z, func(ok bool) {
		reached = ok
		proceed()
	})
}

// incoming is a history that a learner builds from a leader's snapshot and the txns after it.
// The server's own history is replaced only when this one is complete and durable.
type incoming struct {
	state IncomingState
	// loaded means that the snapshot's body has ended, and only its closing text is left.
	loaded bool
	// open holds the txns that the leader has proposed after the snapshot, and has not committed
	// yet.
	open [][]byte
	// last is the zxid at the end of this history.
	last txn.Zxid
}

// readSnapshot consumes the link's input in place of the packet decoder. A snapshot follows
// its SNAP packet as a bare stream of bytes, with no length.
func (f *follower) readSnapshot(p []byte) (int, error) {
	in := f.incoming
	if !in.loaded {
		n, done, err := in.state.Load(p)
		if err != nil {
			return 0, errors.New("its snapshot is malformed: " + err.Error())
		}
		in.loaded = done
		return n, nil
	}
	if len(p) < len(snapEnd) {
		return 0, wire.ErrShort
	}
	if !bytes.HasPrefix(p, []byte(snapEnd)) {
		return 0, errors.New("its snapshot lacks the closing mark")
	}
	f.link.packets(f.receive)
	return len(snapEnd), nil
}

func (in *incoming) add(payload []byte) {
	in.open, in.last = append(in.open, bytes.Clone(payload)), txn.ZxidOf(payload)
}

func (in *incoming) apply(upTo txn.Zxid) {
	for len(in.open) > 0 && txn.ZxidOf(in.open[0]) <= upTo {
		in.state.Apply(in.open[0])
		in.open[0], in.open = nil, in.open[1:]
	}
}

// adopt answers NEWLEADER. First the history becomes durable, then the current epoch, and only
// then is the ACK sent. In any other order, a crash could lose txns that the leader has
// committed on the strength of that ACK.
func (f *follower) adopt(z txn.Zxid, next *quorum.Membership) error {
	if f.phase != syncing || z != txn.MakeZxid(f.epoch, 0) {
		return fmt.Errorf("it sent NEWLEADER %v out of turn", z)
	}
	in := f.incoming
	if in != nil {
		if err := f.keepCommitted(in.last); err != nil {
			return err
		}
	}
	acknowledge := f.holdUntil(func() {
		f.phase, f.wantSnap, f.acked = synced, false, max(f.committed, z)
		f.link.send(ack, z, nil)
		f.announce(f.epoch)
	})
	if in == nil {
		f.integrity.Confirm()
		f.noteProposed(next)
		f.epochs.Adopt(f.epoch, acknowledge)
		return nil
	}
	f.incoming, f.digestsBeforeSync = nil, nil
	in.state.Install(f.leaderLineage, func() {
		if f.role != f {
			return
		}
		f.noteProposed(next)
		for _, payload := range in.open {
			f.append(payload)
		}
		f.epochs.Adopt(f.epoch, acknowledge)
	})
	return nil
}

func (f *follower) upToDate() error {
	if f.phase != synced {
		return errors.New("it sent UPTODATE out of turn")
	}
	f.phase = broadcasting
	f.link.send(ack, txn.MakeZxid(f.epoch, 0), nil)
	f.applyCommitted()
	return nil
}
