package zab

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// sync sends a learner what it lacks and NEWLEADER, and from then on the broadcast.
// If that has to wait for a commit or a round, it does nothing and is called again.
func (l *leader) sync(p *learner) {
	if !l.maySync(p) {
		return
	}
	point, inMemory := l.log.Find(p.from)
	fits := point == p.from || p.from.Counter() == 0
	wantSnap := p.features&wantsSnap != 0 || p.from == 0 && l.committed > 0
	c := l.contact(p.id)
	switch {
	case wantSnap:
	case p.from > l.committed && point == p.from:
		// It is back with proposals that are still open. It would take them for
		// committed after a DIFF, and a TRUNC could undo ACKs that have counted.
		return
	case c != nil && c.divergedAt != 0 && c.divergedAt < l.committed && p.from <= l.committed:
		wantSnap, c.divergedAt = true, 0
	case !inMemory || fits || p.extended():
	// Apache truncates badly, and replays its old log above a snapshot's label.
	// So it gets a SNAP whenever there is a label above its log.
	case l.committed > p.from:
		wantSnap = true
	case l.phase == broadcasting:
		if l.log.Last() < p.from {
			l.proposeNoOp()
		}
		return
	case l.hasQuorumOf(func(other *learner) bool { return other.phase >= syncing }):
		return
	case c != nil:
		// It cannot truncate to a zxid that names no txn.
		c.divergedAt, wantSnap = p.from, point.Counter() == 0
	}
	if !p.extended() && !wantSnap && p.from != l.committed && l.phase != broadcasting {
		l.needsOwnCommit = true
	}
	if inMemory && !wantSnap {
		p.out = appendOpening(p.out, p.from, point, l.committed)
		l.finishSync(p, point)
		return
	}
	l.stream(p, &catchup{from: p.from, wantSnap: wantSnap, canTrunc: p.extended()})
	if l.phase != broadcasting {
		l.finishSync(p, p.catchup.to)
	}
}

// canRepair reports whether a doubted server can be spared while it takes a snapshot.
func (l *leader) canRepair(p *learner) bool {
	c := l.contact(p.id)
	return c != nil && c.divergedAt != 0 && c.divergedAt < l.committed &&
		l.hasQuorumOf(func(other *learner) bool { return other != p && other.phase == broadcasting })
}

func (l *leader) stream(p *learner, c *catchup) {
	c.transfer, c.to = l.opts.Transfer, min(l.log.Durable(), l.committed)
	p.catchup, p.phase, p.heard = c, streaming, l.clock.Awake
	p.flush()
	p.socket.Stream(c)
}

// continueSync sends what was written during a stream. While that is much and
// shrinking, it comes from the files too: queued behind a long stream, the
// broadcast would overflow the learner's backlog at every try.
func (l *leader) continueSync(p *learner) {
	before := p.catchup
	p.snapped = p.snapped || before.snapped.Load()
	if _, inMemory := l.log.Find(before.to); inMemory {
		l.finishSync(p, before.to)
		return
	}
	l.stream(p, &catchup{from: before.to, previousSize: max(before.size, 1)})
	if before.size < l.opts.MaxBacklog/8 || before.previousSize > 0 && before.size >= before.previousSize {
		l.finishSync(p, p.catchup.to)
	}
}

func (l *leader) finishSync(p *learner, from txn.Zxid) {
	l.noteSync(p)
	for _, payload := range l.log.Between(from, l.committed) {
		p.out = appendPair(p.out, payload)
	}
	// Open proposals follow NEWLEADER, or Apache 3.8.0 could lose track of them.
	// It would also activate any membership at UPTODATE, even one that is still open.
	members := l.text
	if l.phase != broadcasting && l.next != nil {
		members = []byte(l.next.Text())
	}
	if own := l.integrity.Profile(); p.profile != nil {
		p.send(leaderProfile, 0, own.Append(nil))
	}
	p.send(newLeader, txn.MakeZxid(l.epoch, 0), members)
	if !p.observer {
		for _, payload := range l.log.Between(l.committed, l.log.Last()) {
			p.send(proposal, txn.ZxidOf(payload), payload)
		}
	}
	p.phase, p.heard, p.acked = syncing, l.clock.Awake, l.committed
}

// appendOpening begins the sync of a history that ends at from, and shares this
// one up to point.
func appendOpening(b []byte, from, point, to txn.Zxid) []byte {
	if point == from || from.Counter() == 0 {
		return appendPacket(b, diff, to, nil)
	}
	return appendPacket(b, trunc, point, nil)
}

// A catchup is the Source of the part of a sync that comes from the leader's
// files. So a slow learner pins nothing in memory, and costs the loop nothing.
type catchup struct {
	transfer Transfer
	// from is where the learner's history ends, and to is where this catchup brings it.
	from, to txn.Zxid
	wantSnap bool
	// canTrunc means that the learner can be trusted to truncate its log correctly.
	canTrunc bool
	// size is how many bytes this catchup has produced so far.
	size int
	// previousSize is the size of the catchup that this one continues, or 0 if it is the first.
	previousSize int
	files        *StoredHistory
	// snapshot is the rest of the snapshot to send, or nil if none is left.
	snapshot io.Reader

	// The fields below are set by the goroutine that sends, and read in the event loop.

	moved   atomic.Bool           // Output has been produced since the event loop last looked.
	ended   atomic.Bool           // All the output has been produced.
	snapped atomic.Bool           // The output began with a snapshot.
	failure atomic.Pointer[error] // The error that ended the catchup early, or nil.
}

// catchupPart is about how many bytes a catchup produces at a time.
const catchupPart = 64 << 10

func (c *catchup) Next(b []byte) ([]byte, error) {
	c.moved.Store(true)
	b, err := c.next(b)
	c.size += len(b)
	if errors.Is(err, io.EOF) {
		c.ended.Store(true)
	} else if err != nil {
		err = fmt.Errorf("reading this server's files for a sync: %w", err)
		c.failure.Store(new(err))
	}
	return b, err
}

func (c *catchup) next(b []byte) ([]byte, error) {
	if c.files == nil {
		return c.open(b)
	}
	if c.snapshot != nil {
		b = slices.Grow(b, catchupPart)
		n, err := c.snapshot.Read(b[len(b):cap(b)])
		b = b[:len(b)+n]
		if errors.Is(err, io.EOF) {
			b, c.snapshot, err = append(b, snapEnd...), nil, nil
		}
		return b, err
	}
	for len(b) < catchupPart {
		payload, err := c.files.Txns.Next()
		if err != nil {
			return b, err
		}
		b = appendPair(b, payload)
	}
	return b, nil
}

func (c *catchup) open(b []byte) ([]byte, error) {
	files, err := c.transfer.ReadSince(c.from, c.to, c.wantSnap)
	if err != nil {
		return b, err
	}
	if c.previousSize > 0 {
		c.files = files
		if files.Snapshot != nil {
			err = errors.New("more was written meanwhile than the logs are worth")
		}
		return b, err
	}
	if files.Snapshot == nil && files.Start != c.from && c.from.Counter() != 0 && !c.canTrunc {
		c.wantSnap = true
		return b, files.Txns.Close()
	}
	c.files, c.snapshot = files, files.Snapshot
	if c.snapshot != nil {
		c.snapped.Store(true)
		return appendPacket(b, snap, files.Start, nil), nil
	}
	return appendOpening(b, c.from, files.Start, c.to), nil
}

func (c *catchup) Close() {
	if c.files != nil {
		c.files.Txns.Close()
	}
}
