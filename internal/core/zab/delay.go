package zab

import (
	"slices"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// leastDelayMs is the shortest time from a proposal to its commit that the leader explains.
const leastDelayMs = 5

// A Delay says what a commit waited for. It is for monitoring only. Its times are on the leader's
// wall clock, like the time in a txn.
type Delay struct {
	// The commit was of the txns after the zxid After, up to the zxid Through.
	After, Through txn.Zxid
	// DurableAt is when the leader had the first of those txns on its own disk. If the followers were
	// faster, it equals CommittedAt.
	DurableAt, CommittedAt int64
	// Follower is the server that had sent the last ACK.
	Follower int64
}

// Delay explains the latest commit that took noticeable time. A follower learns that from the data
// of the leader's COMMIT.
func (n *Node) Delay() Delay { return n.delay }

// commitTiming is what a leader remembers in order to explain its commits.
type commitTiming struct {
	// durable has the times at which the leader's log became durable up to a txn that had not
	// committed yet, oldest first.
	durable   []durableMark
	lastAcker int64
}

type durableMark struct {
	zxid   txn.Zxid
	unixMs int64
}

func (l *leader) noteDurable() {
	z, marks := l.log.Durable(), l.timing.durable
	if z > l.committed && (len(marks) == 0 || z > marks[len(marks)-1].zxid) {
		l.timing.durable = append(marks, durableMark{z, l.clock.UnixMs})
	}
}

// explainCommit is called before the txns up to z commit, with the first of them. It returns the
// data for the COMMIT, which is nil if there was no delay.
func (l *leader) explainCommit(first []byte, z txn.Zxid) (data []byte) {
	if now := l.clock.UnixMs; now-txn.TimeOf(first) >= leastDelayMs {
		l.delay = Delay{After: l.committed, Through: z, DurableAt: now, CommittedAt: now, Follower: l.timing.lastAcker}
		if len(l.timing.durable) > 0 {
			l.delay.DurableAt = l.timing.durable[0].unixMs
		}
		data = wire.AppendLong(wire.AppendLong(wire.AppendLong(nil, l.delay.DurableAt), now), l.delay.Follower)
	}
	l.timing.durable = slices.DeleteFunc(l.timing.durable, func(m durableMark) bool { return m.zxid <= z })
	return data
}

// readDelay reads the data of a COMMIT, before that commit takes effect.
func (f *follower) readDelay(pk *packet) {
	if len(pk.data) == 0 || !f.operable {
		return
	}
	f.applyCommitted() // The earlier txns may need the earlier Delay.
	r := wire.NewReader(pk.data)
	f.delay = Delay{After: f.committed, Through: pk.zxid, DurableAt: r.Long(), CommittedAt: r.Long(), Follower: r.Long()}
}
