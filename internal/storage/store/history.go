package store

import (
	"sort"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A jump is a change of epoch in a history. The zxids alone cannot show that
// nothing is missing there, or that the txns before it are not a dead branch.
type jump struct{ from, to txn.Zxid }

// jumps are in order.
type jumps []jump

// with notes the step from one point of a history to the next, if it is a jump.
func (js jumps) with(from, to txn.Zxid) jumps {
	if to == from+1 {
		return js
	}
	return append(js, jump{from, to})
}

// upTo leaves no capacity, because a Catchup may still be reading the rest.
func (js jumps) upTo(z txn.Zxid) jumps {
	n := sort.Search(len(js), func(i int) bool { return js[i].to > z })
	return js[:n:n]
}

// before returns the point that comes before z, if z ends a jump.
func (js jumps) before(z txn.Zxid) (txn.Zxid, bool) {
	if js = js.upTo(z); len(js) > 0 && js[len(js)-1].to == z {
		return js[len(js)-1].from, true
	}
	return 0, false
}

// link reports whether a known jump leads from last, a txn or a label, to z.
func (js jumps) link(last, z txn.Zxid) bool {
	from, ok := js.before(z)
	return ok && (last == from || last > from && last.Counter() == 0)
}

// A history reads the txns that follow a zxid, and fails at any hole.
type history struct {
	scanner
	last    txn.Zxid // returned last, or where the history starts
	started bool
	// A strict history takes only these jumps. Any other collects them here.
	jumps  jumps
	strict bool
	// end is where the last good record ends, and endBefore the one before it. The
	// offset is 0 if there is none.
	end, endBefore position
	// rewound means that the log before the first has been tried.
	rewound bool
}

func (d directory) historyAfter(logs []entry, z txn.Zxid) *history {
	first := z
	if z.Counter() != 0 {
		first++ // A log that starts right after z spares us the one before.
	}
	start := position{file: max(countUpTo(logs, first)-1, 0)}
	return &history{scanner: scanner{dir: d, logs: logs, pos: start}, last: z, end: start}
}

// next returns a payload that is valid until the next call, or io.EOF.
func (h *history) next() ([]byte, error) {
	for {
		payload, _, err := h.nextNumbered()
		if err != nil {
			return nil, err
		}
		z := txn.ZxidOf(payload)
		if z <= h.last && !h.started {
			h.end = h.pos
			continue
		}
		switch {
		case z == h.last+1:
		case h.tear != nil:
			return nil, h.tear
		case z <= h.last:
			return nil, h.damagef("txn %v is out of order: it comes after %v", z, h.last)
		case !z.Follows(h.last), h.strict && !h.jumps.link(h.last, z):
			return nil, h.damagef("the txns between %v and %v are missing", h.last, z)
		case !h.strict:
			h.jumps = h.jumps.with(h.last, z)
		}
		h.last, h.started, h.end, h.endBefore = z, true, h.pos, h.end
		return payload, nil
	}
}

// nextNumbered returns the next record that has a zxid of its own; see
// txn.LacksOwnZxid. doubtful means that it may repeat the zxid of a purged txn.
func (h *history) nextNumbered() (payload []byte, doubtful bool, err error) {
	for {
		if payload, err = h.scanner.next(); err != nil || txn.TypeOf(payload) != wire.OpError {
			return payload, false, err
		}
		var t txn.Txn
		if t.Decode(payload) != nil || !t.IsUndecodableWrite() {
			return payload, false, nil
		}
		if !h.started && t.Zxid <= h.last {
			return payload, false, nil // It may be the very txn that the history starts after.
		}
		if t.LacksOwnZxid(h.last) {
			continue
		}
		opensLog := !h.started && h.at.off == int64(len(logHeader))
		if !opensLog || h.rewound || h.at.file == 0 {
			return payload, opensLog && h.at.file == 0, nil
		}
		// The log's name may be the repeated zxid, whose txn then ends the log before it.
		h.close()
		h.pos, h.rewound = position{file: h.at.file - 1}, true
	}
}

// seek moves to the first record above h.last, and lowers h.last to the point of
// the history before that record. It reports false if that is not known.
func (h *history) seek() (bool, error) {
	defer h.close()
	for {
		payload, doubtful, err := h.nextNumbered()
		if err != nil {
			return false, err
		}
		z := txn.ZxidOf(payload)
		if z <= h.last {
			continue
		}
		if doubtful {
			return false, nil
		}
		h.pos = h.at
		if before, ok := h.jumps.before(z); ok && before <= h.last {
			h.last = before
			return true, nil
		}
		return z == h.last+1, nil
	}
}
