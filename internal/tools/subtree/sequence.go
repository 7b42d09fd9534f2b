package subtree

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/core/prepare"
)

// A leader that cannot set a counter is made to count: each pair of a create and a delete adds one.
const (
	maxPairsPerNode = 100_000
	maxPairs        = 1_000_000
	maxBatchBytes   = 64 << 10
	// raisers is how many counters are raised at once.
	raisers = 16
)

// sequenceOf returns a node's counter, which is the number of children that it has ever had.
// Cversion counts creates and deletes, so the sum below is twice the counter, and may have wrapped.
func sequenceOf(s client.Stat) int32 { return int32(uint32(s.Cversion+s.NumChildren) / 2) }

// sequenceAfter returns the lowest counter that a parent can have, to judge by a child's name. A
// sequential name ends in exactly ten digits. The first must be 0, or it could be a Unix time.
func sequenceAfter(name string) int32 {
	digits := name[len(strings.TrimRight(name, "0123456789")):]
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil || len(digits) != 10 || digits[0] != '0' {
		return 0
	}
	return int32(n) + 1
}

func tooHigh(at string, is int64, wanted int32) Note {
	return Note{at, fmt.Sprintf("its next sequential child gets %d, not %d; that is safe, and a counter cannot be lowered", is, wanted)}
}

// raiseCounters raises the counters that are too low, and returns a note for each that ends up wrong.
func (p *Plan) raiseCounters(ctx context.Context) ([]Note, error) {
	slices.Sort(p.raise)
	var (
		next, pairs atomic.Int64
		workers     sync.WaitGroup
	)
	notes, failures := make([]Note, len(p.raise)), make([]error, raisers)
	for w := range raisers {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(p.raise)) && failures[w] == nil; i = next.Add(1) - 1 {
				notes[i], failures[w] = p.raiseCounter(ctx, p.raise[i], &pairs)
			}
		})
	}
	workers.Wait()
	notes = slices.DeleteFunc(notes, func(n Note) bool { return n == Note{} })
	for _, err := range failures {
		if err != nil {
			return notes, err
		}
	}
	return notes, nil
}

// raiseCounter raises one counter, and reads it back after each write. The zero Note means that it
// is exact. The parameter `pairs` counts the pairs that the whole import has asked for.
func (p *Plan) raiseCounter(ctx context.Context, at string, pairs *atomic.Int64) (Note, error) {
	node, wanted := Join(p.root, at), p.input.nodes[at].sequence
	// The child is created and deleted in one txn, so no read ever finds it.
	child := Join(node, "zooid-"+rand.Text()[:10])
	pair := []client.Op{client.CreateOp(child, nil), client.DeleteOp(child, client.AnyVersion)}
	_, refusal := p.c.Multi(ctx, client.CheckOp(prepare.SequencePath, wanted), pair[0], pair[1])
	const pairOverhead = 80
	batch := max(1, min(maxBatchBytes, p.opts.MaxRequest/2)/(2*len(child)+pairOverhead))
	for sent := 0; ; {
		if _, refused := errors.AsType[*client.MultiError](refusal); refusal != nil && !refused {
			return Note{}, refusal
		}
		exists, stat, err := p.c.Exists(ctx, node)
		is := sequenceOf(stat)
		switch {
		case err != nil:
			return Note{}, err
		case !exists && p.input.nodes[at].special(), is == wanted:
			// The servers remove an empty container as soon as it has had a child.
			return Note{}, nil
		case !exists:
			return Note{}, fmt.Errorf("raise the counter of %q: %w", node, client.ErrNoNode)
		case is > wanted:
			return tooHigh(at, int64(is), wanted), nil
		}
		tooLow := fmt.Sprintf("its next sequential child gets %d, not %d, so a name may repeat or sort too early: ", is, wanted)
		if sent > 0 && refusal != nil {
			return Note{at, tooLow + refusal.Error()}, nil
		}
		count := min(int(wanted-is), batch, maxPairsPerNode-sent)
		if count == 0 || pairs.Add(int64(count)) > maxPairs {
			return Note{at, tooLow + fmt.Sprintf("the leader did not set the counter, and one run counts up by at most %d for a node and %d in all", maxPairsPerNode, maxPairs)}, nil
		}
		sent += count
		_, refusal = p.c.Multi(ctx, slices.Repeat(pair, count)...)
	}
}
