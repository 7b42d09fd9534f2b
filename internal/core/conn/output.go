package conn

import (
	"bytes"
	"slices"

	"github.com/zooid/zooid/internal/core/tree"
)

// An output holds a connection's replies and events, in order, until they are written.
//
// Most are encoded at once, at the end of the buffer `tail`. Large ones only take their place in
// the order, as a part that refers to bytes stored elsewhere. Those bytes are copied when the
// socket is ready for them, outside every shared lock.
type output struct {
	budget *budget
	// parts come before tail, oldest first.
	parts []part
	tail  []byte
	// size is the bytes that the parts will put on the wire, and memory is what they take until then.
	size, memory int
	// events is an upper bound on the bytes of events in the output.
	events int
}

// A part is one run of output. It has bytes of its own, or pinned data, or shared events. A part
// with none of those keeps the place of a reply that is still being built.
type part struct {
	own []byte
	// size is the bytes that the part has yet to put on the wire.
	size int
	// pin holds a node's data, of which `sent` bytes have been taken.
	pin    *tree.Pin
	sent   int
	events *sharedEvents
}

func (p *part) memory() int {
	const overhead = 256
	return overhead + cap(p.own)
}

func (o *output) empty() bool { return len(o.parts) == 0 && len(o.tail) == 0 }

// pending returns the bytes that wait to be written.
func (o *output) pending() int { return o.size + len(o.tail) }

// eventBacklog returns an upper bound on the bytes of events that wait to be written.
func (o *output) eventBacklog() int { return min(o.events, o.pending()) }

// buffer returns the buffer to append one reply or event to. The caller stores the result in o.tail.
func (o *output) buffer() []byte {
	if len(o.parts) > 0 || len(o.tail) >= maxBuffer {
		o.tidyEnd()
	}
	if o.tail == nil {
		return o.budget.buffer()
	}
	return o.tail
}

// tidyEnd prepares the end of the output for something to follow it.
func (o *output) tidyEnd() {
	if last := o.lastEvents(); last != nil && last.size < len(last.events.block.bytes)/8 {
		// These few events would keep a whole block in memory, so take a copy of them instead.
		unshared := *last
		o.parts = slices.Delete(o.parts, len(o.parts)-1, len(o.parts))
		o.size, o.memory = o.size-unshared.size, o.memory-unshared.memory()
		if n := len(o.parts); n > 0 && o.parts[n-1].own != nil && o.parts[n-1].size < maxBuffer {
			o.tail = o.parts[n-1].own
			o.size, o.memory = o.size-len(o.tail), o.memory-o.parts[n-1].memory()
			o.parts = slices.Delete(o.parts, n-1, n)
		}
		o.tail = unshared.events.moveTo(o.tail, len(o.tail)+unshared.size)
		unshared.release(o.budget)
	}
	if len(o.tail) >= maxBuffer {
		o.seal()
	}
}

// lastEvents returns the part at the very end of the output if it has shared events, or else nil.
func (o *output) lastEvents() *part {
	if n := len(o.parts); n > 0 && len(o.tail) == 0 && o.parts[n-1].events != nil {
		return &o.parts[n-1]
	}
	return nil
}

// seal turns the tail into a part, so that another part can follow it.
func (o *output) seal() {
	own := o.tail
	switch {
	case len(own) == 0:
		return
	case len(own) < cap(own)/4:
		own, o.tail = bytes.Clone(own), own[:0]
	default:
		o.tail = nil
	}
	o.push(part{own: own, size: len(own)})
}

func (o *output) push(p part) {
	o.parts = append(o.parts, p)
	o.size, o.memory = o.size+p.size, o.memory+p.memory()
}

// insertPinned inserts `size` bytes of pinned data at an offset in the tail, which must be near its end.
func (o *output) insertPinned(at int, pin *tree.Pin, size int) {
	rest := append(make([]byte, 0, requestOverhead), o.tail[at:]...)
	o.tail = o.tail[:at]
	o.seal()
	o.push(part{pin: pin, size: size})
	o.tail = append(o.tail, rest...)
}

// keepPlace keeps the next place in the order for a reply, which fillPlace supplies later.
// Nothing after that place is written until then.
func (o *output) keepPlace() {
	o.tidyEnd()
	o.seal()
	o.push(part{})
}

func (p *part) isPlace() bool { return p.size == 0 }

func (o *output) fillPlace(reply [][]byte) {
	at := slices.IndexFunc(o.parts, func(p part) bool { return p.isPlace() })
	o.memory -= o.parts[at].memory()
	later := slices.Clone(o.parts[at+1:])
	o.parts = o.parts[:at]
	for _, own := range reply {
		o.push(part{own: own, size: len(own)})
	}
	o.parts = append(o.parts, later...)
}

// cutAtPlace drops the kept place, and all that follows it.
func (o *output) cutAtPlace() {
	at := slices.IndexFunc(o.parts, func(p part) bool { return p.isPlace() })
	for _, p := range o.parts[at:] {
		o.size, o.memory = o.size-p.size, o.memory-p.memory()
		p.release(o.budget)
	}
	o.parts, o.tail = slices.Delete(o.parts, at, len(o.parts)), nil
}

// ready reports whether take has something to return.
func (o *output) ready() bool {
	if len(o.parts) > 0 {
		return !o.parts[0].isPlace()
	}
	return len(o.tail) > 0
}

// take removes and returns the next bytes to write. It must be called only when the output is ready.
func (o *output) take() (out []byte) {
	// A slow client holds the result for a long time, so make it small while memory is tight.
	most := maxBuffer
	if o.budget.isTight() {
		most = max(o.budget.limits.Allowance/2, 1)
	}
	for len(o.parts) > 0 && o.ready() && len(out) < most {
		p := &o.parts[0]
		if len(p.own) > most/4 && len(out) > 0 {
			break
		}
		o.size -= p.size
		out = p.moveTo(out, most, o.budget)
		if o.size += p.size; p.size == 0 {
			o.memory -= p.memory()
			p.release(o.budget)
			o.parts[0], o.parts = part{}, o.parts[1:]
		}
	}
	switch {
	case len(o.parts) > 0:
		o.events = o.eventBacklog()
		return out
	case len(out) == 0:
		out, o.tail = o.tail, nil
	case len(o.tail) > cap(out)-len(out) && len(o.tail) > requestOverhead:
		return out
	default:
		out = append(out, o.tail...)
		o.budget.recycle(o.tail)
	}
	*o = output{budget: o.budget}
	return out
}

// moveTo appends the part's next bytes to out, and stops when out has about `most` bytes.
func (p *part) moveTo(out []byte, most int, b *budget) []byte {
	if len(out) == 0 && len(p.own) > most/4 {
		p.size = 0
		return p.own
	}
	if out == nil {
		out = b.buffer()
	}
	before := len(out)
	switch {
	case p.pin != nil:
		n := min(p.size, most-len(out))
		out, p.sent = p.pin.Append(out, p.sent, p.sent+n), p.sent+n
	case p.events != nil:
		out = p.events.moveTo(out, most)
	default:
		out = append(out, p.own...)
	}
	p.size -= len(out) - before
	return out
}

func (p *part) release(b *budget) {
	if p.pin != nil {
		p.pin.Release()
	} else if p.events != nil {
		p.events.block.release(b)
	}
}

// discard drops all output.
func (o *output) discard() {
	for i := range o.parts {
		o.parts[i].release(o.budget)
	}
	*o = output{budget: o.budget}
}
