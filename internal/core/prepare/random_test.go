package prepare

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// randomWrite returns a write to one of only a few paths, so that writes often
// conflict.
func randomWrite(rng *rand.Rand, ops ...wire.Op) wire.Write {
	path := []string{"/", "/a", "/a", "/b", "/c", "/a/a", "/a/b", "/b/a", "/a/a/a", "/zookeeper/a"}[rng.IntN(10)]
	op := ops[rng.IntN(len(ops))]
	w := change(op, path, max(-1, rng.Int32N(6)-4))
	if op == wire.OpCreate {
		modes := []wire.CreateMode{wire.Persistent, wire.Ephemeral, wire.Ephemeral, wire.EphemeralSequential, wire.Container, wire.TTL}
		w = create(path, modes[rng.IntN(len(modes))])
	}
	w.Data = [][]byte{nil, {}, {byte(rng.Uint32())}}[rng.IntN(3)]
	if rng.IntN(30) == 0 {
		w.Data = make([]byte, 5000) // too long
	}
	if rng.IntN(4) == 0 {
		w.ACL = wire.WorldACL(wire.PermAll &^ (1 << rng.IntN(4)))
	}
	return w
}

// randomStep picks one random operation, and has each leader propose it.
func randomStep(rng *rand.Rand, sessions []int64, leaders ...*leader) {
	ops := []wire.Op{wire.OpCreate, wire.OpCreate, wire.OpDelete, wire.OpDelete, wire.OpSetData}
	i := rng.IntN(len(sessions))
	session, op, body := sessions[i], wire.OpMulti, []byte(nil)
	switch n := rng.IntN(30); {
	case n == 0:
		op = wire.OpCloseSession
		sessions[i] += int64(len(sessions))
	case n == 1:
		// Only the first leader has unapplied txns, so any node that it finds due
		// for deletion is also due on the others.
		due, _ := leaders[0].DueForDeletion(leaders[0].at.Time, 0, 5, 2)
		for _, path := range due {
			for _, l := range leaders {
				l.propose(l.Reap(l.next(), path))
			}
		}
		return
	case n < 12:
		writes := make([]wire.Write, rng.IntN(4))
		for i := range writes {
			writes[i] = randomWrite(rng, append(ops, wire.OpCheck)...)
			if i > 0 && rng.IntN(2) == 0 {
				writes[i].Path = writes[i-1].Path
			}
		}
		body = multi(writes...)
	default:
		w := randomWrite(rng, append(ops, wire.OpSetACL)...)
		op, body = w.Op, w.Append(nil)
	}
	for _, l := range leaders {
		l.request(session, op, body, wire.OK)
	}
}

// One leader leaves up to hundreds of txns pending, and the other commits each
// at once. Both must prepare the same txns. Every commit also compares the
// txn's predicted digest with the tree's.
func TestPendingTxnsChangeNoOutcome(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			lagging, prompt := newLeader(t), newLeader(t)
			sessions := []int64{1, 2, 3}
			for range 2000 {
				first := len(lagging.proposed)
				randomStep(rng, sessions, lagging, prompt)
				for i, want := range prompt.proposed {
					if got := lagging.proposed[first+i]; !bytes.Equal(got.Append(nil), want.Append(nil)) {
						t.Fatalf("with %d txns pending, got\n%+v, want\n%+v", first, got, want)
					}
				}
				prompt.commit(0)
				if rng.Uint64N(2+4*seed) == 0 {
					lagging.commit(rng.IntN(len(lagging.proposed) + 1))
				}
			}
			lagging.commit(0)
			p := &lagging.pending
			if sizes := []int{len(p.newest), len(p.edits), len(p.closing), len(p.closes), len(p.created)}; slices.Max(sizes) > 0 {
				t.Errorf("with nothing pending, the tables have the sizes %v", sizes)
			}
		})
	}
}
