package conn

import (
	"math/bits"
	"sync/atomic"

	"github.com/zooid/zooid/internal/core/watch"
)

const (
	// batchEvents is the number of events in one watch.Events.
	batchEvents  = 64
	blockBatches = 16
	blockBytes   = 64 << 10
)

// An eventBlock holds consecutive watch events, each encoded once for all its watchers. The event
// loop appends to it while connections copy earlier events out of it, so nothing in it ever moves.
type eventBlock struct {
	bytes []byte
	// Event i is bytes[starts[i]:starts[i+1]].
	starts [blockBatches*batchEvents + 1]int32
	// users counts the parts of connections' output that refer to the block. While there are
	// any, the block is charged to the memory budget.
	users atomic.Int32
}

func (b *eventBlock) acquire(charged *budget) {
	if b.users.Add(1) == 1 {
		charged.used.Add(int64(len(b.bytes)))
	}
}

func (b *eventBlock) release(charged *budget) {
	if b.users.Add(-1) == 0 {
		charged.used.Add(-int64(len(b.bytes)))
	}
}

// nextRun returns the bytes of the first run of consecutive events in a set of the given batch,
// and the rest of that set.
func (b *eventBlock) nextRun(batch int, events watch.Events) (run []byte, rest watch.Events) {
	first := bits.TrailingZeros64(uint64(events))
	end := first + bits.TrailingZeros64(^uint64(events>>first))
	starts := b.starts[batch*batchEvents:]
	return b.bytes[starts[first]:starts[end]], events >> end << end
}

func (b *eventBlock) sizeOf(batch int, events watch.Events) (size int) {
	for events != 0 {
		var run []byte
		run, events = b.nextRun(batch, events)
		size += len(run)
	}
	return size
}

func (b *eventBlock) appendTo(out []byte, batch int, events watch.Events) []byte {
	for events != 0 {
		var run []byte
		run, events = b.nextRun(batch, events)
		out = append(out, run...)
	}
	return out
}

// sharedEvents are the events of one block that a connection has yet to send. They cost the
// connection one bit each.
type sharedEvents struct {
	block  *eventBlock
	picked [blockBatches]watch.Events
}

// moveTo appends whole batches of the events to out, until out has at least `most` bytes.
func (s *sharedEvents) moveTo(out []byte, most int) []byte {
	for batch := 0; batch < blockBatches && len(out) < most; batch++ {
		out, s.picked[batch] = s.block.appendTo(out, batch, s.picked[batch]), 0
	}
	return out
}

// addEvents adds a set of events from one batch of a block to the output. They are copied if
// little output is waiting, which is the usual case, and shared otherwise.
func (o *output) addEvents(block *eventBlock, batch int, events watch.Events) {
	size := block.sizeOf(batch, events)
	o.events += size
	if o.pending()+size < o.budget.limits.Share {
		o.tail = block.appendTo(o.buffer(), batch, events)
		return
	}
	last := o.lastEvents()
	if last == nil || last.events.block != block {
		o.tidyEnd()
		o.seal()
		block.acquire(o.budget)
		o.push(part{events: &sharedEvents{block: block}})
		last = o.lastEvents()
	}
	last.events.picked[batch] |= events
	last.size, o.size = last.size+size, o.size+size
}
