package zab

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// beginSync takes the leader's first word on how the two histories meet.
func (f *follower) beginSync(pk *packet) error {
	last := f.history.Last()
	f.phase = syncing
	// The leader says what is open. If the sync breaks off, review finds it again.
	f.setRoster(f.members, nil)
	if compared, differs := f.history.Agreement(); !f.extended && !differs {
		f.probe = &compared
	}
	switch {
	case pk.zxid.Epoch() > f.epoch, pk.kind == trunc && pk.zxid > f.reported:
		return fmt.Errorf("it began a sync with a packet of type %d for %v", pk.kind, pk.zxid)
	case pk.kind == snap:
		f.stats.Snaps++
		f.incoming = &incoming{loader: f.history.NewLoader(pk.zxid), last: pk.zxid}
		f.kept, f.committed, f.link.read = pk.zxid, pk.zxid, f.readSnapshot
	case pk.kind != diff && pk.kind != trunc:
		return fmt.Errorf("it began a sync with a packet of type %d", pk.kind)
	case f.history.Lost(), f.reported != last:
		// Apache sends an empty DIFF for zxid 0 when its own tree is fresh.
		f.incoming = &incoming{tree: f.history.NewTree()}
	case f.history.Trust() == history.Empty && pk.zxid.Counter() != 0:
		// After a crash, the first part of a DIFF would pass for a history that had only lagged.
		f.incoming = &incoming{tree: f.history.NewTree()}
	case pk.kind == diff:
		f.stats.Diffs++
		f.committed = last
	case last.Epoch() == f.epoch:
		// An Apache leader cuts a returning follower back to what it has applied, yet
		// still counts that follower's ACKs. So those txns stay, and come again.
		f.stats.Truncs++
		f.kept, f.committed = last, pk.zxid
	default:
		if err := f.keepCommitted(pk.zxid); err != nil {
			return err
		}
		f.stats.Truncs++
		f.truncate(pk.zxid)
	}
	return nil
}

// probeFailed reports whether the first digests after a sync have shown that this
// history was not a part of the leader's after all.
func (f *follower) probeFailed() bool {
	compared, differs := f.history.Agreement()
	if f.probe == nil || compared == *f.probe {
		return false
	}
	f.probe = nil
	return differs && f.history.Tree().HasOnlyASCIIPaths()
}

func (f *follower) truncate(z txn.Zxid) {
	var reached bool
	proceed := f.after(func() {
		if f.committed = f.history.Last(); reached {
			return
		}
		// No election comes first: this leader may need this server for its quorum.
		f.opts.Log.Info("the log cannot be cut back, so this server asks for a snapshot", "zxid", z)
		f.wantSnap = true
		f.end()
		f.follow().voted = f.voted
	})
	f.history.Truncate(z, func(ok bool) {
		reached = ok
		proceed()
	})
}

// incoming is a history that begins with a leader's snapshot. It stays apart from
// the server's own until it is whole and durable.
type incoming struct {
	loader  *tree.Loader
	tree    *tree.Tree
	open    [][]byte // proposed and not committed
	last    txn.Zxid
	decoded txn.Txn
}

func (f *follower) readSnapshot(p []byte) (int, error) {
	in := f.incoming
	if in.tree == nil {
		n, done, err := in.loader.Load(p)
		if err != nil {
			return 0, errors.New("its snapshot is malformed: " + err.Error())
		}
		if done {
			in.tree = in.loader.Tree()
		}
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
		if err := in.decoded.Decode(in.open[0]); err != nil {
			panic(fmt.Sprintf("zab: %v", err))
		}
		in.tree.Apply(&in.decoded, nil)
		in.open[0], in.open = nil, in.open[1:]
	}
}

func (in *incoming) discard() {
	if in.loader != nil {
		in.loader.Close()
	}
	if in.tree != nil {
		in.tree.Close()
	}
}

// adopt answers NEWLEADER: the history becomes durable, then the epoch, and only
// then does the leader hear of it.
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
	acknowledge := f.after(func() {
		f.phase, f.wantSnap, f.acked = synced, false, max(f.committed, z)
		f.link.send(ack, z, nil)
		f.announce(f.epoch)
	})
	if in == nil {
		f.history.Confirm()
		f.expect(next)
		f.history.Adopt(f.epoch, acknowledge)
		return nil
	}
	f.incoming, f.probe = nil, nil
	f.history.Install(in.tree, f.source, func() {
		if f.role != f {
			return
		}
		f.expect(next)
		for _, payload := range in.open {
			f.append(payload)
		}
		f.history.Adopt(f.epoch, acknowledge)
	})
	return nil
}

func (f *follower) upToDate() error {
	if f.phase != synced {
		return errors.New("it sent UPTODATE out of turn")
	}
	f.phase = broadcasting
	f.link.send(ack, txn.MakeZxid(f.epoch, 0), nil)
	f.apply()
	return nil
}
