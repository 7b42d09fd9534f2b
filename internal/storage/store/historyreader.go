package store

import (
	"sort"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A jump is a change of epoch in a history: the zxid `to` comes directly after
// the zxid `from`. Jumps are remembered because the zxids alone cannot show
// whether txns are missing between two epochs, or whether the txns before the
// change are a dead branch (logged, but later discarded by a leader).
type jump struct{ from, to txn.Zxid }

// jumps lists the changes of epoch in a history, oldest first.
type jumps []jump

// with records that the zxid `to` directly follows the zxid `from`. It returns
// js with that jump appended, or js unchanged if to == from+1.
func (js jumps) with(from, to txn.Zxid) jumps {
	if to == from+1 {
		return js
	}
	return append(js, jump{from, to})
}

// upTo returns the jumps (changes of epoch) that end at or below z. The result
// has no spare capacity, so an append cannot overwrite later jumps that a
// Catchup is still reading.
func (js jumps) upTo(z txn.Zxid) jumps {
	n := sort.Search(len(js), func(i int) bool { return js[i].to > z })
	return js[:n:n]
}

// before returns the zxid that directly precedes z, if js records a change of
// epoch that ends at z.
func (js jumps) before(z txn.Zxid) (txn.Zxid, bool) {
	js = js.upTo(z)
	if len(js) > 0 && js[len(js)-1].to == z {
		return js[len(js)-1].from, true
	}
	return 0, false
}

// link reports whether a known jump (change of epoch) leads from the zxid
// `last` to z. The jump may start at `last` itself. It may also start earlier
// if `last` has counter 0, because such a zxid names a snapshot taken at the
// start of an epoch.
func (js jumps) link(last, z txn.Zxid) bool {
	from, ok := js.before(z)
	return ok && (last == from || last > from && last.Counter() == 0)
}

// A historyReader reads, in order, the txns that follow a zxid. It fails if a
// txn is missing.
type historyReader struct {
	scanner
	last    txn.Zxid // the zxid of the txn returned last; initially, the zxid to start after
	started bool     // whether h.next has returned a txn
	// jumps lists the known changes of epoch. If `strict` is set, the reader
	// accepts only the listed changes. Otherwise it accepts any change of epoch,
	// and appends it to the list.
	jumps  jumps
	strict bool
	// end is where the last good record ends, and endBefore is where the record
	// before that one ends. The offset is 0 if there is no such record.
	end, endBefore position
	// rewound means that nextNumbered has already stepped back to an earlier log,
	// which it does at most once.
	rewound bool
}

func (d directory) historyAfter(logs []entry, z txn.Zxid) *historyReader {
	first := z
	if z.Counter() != 0 {
		first++ // If a log starts at z+1, the log before it need not be read.
	}
	start := position{file: max(countUpTo(logs, first)-1, 0)}
	return &historyReader{scanner: scanner{dir: d, logs: logs, pos: start}, last: z, end: start}
}

// next returns the next encoded txn, or io.EOF after the last. The bytes are
// valid until the next call.
func (h *historyReader) next() ([]byte, error) {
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

// nextNumbered returns the next record, skipping those that Apache 3.9 logs for
// an undecodable write under a zxid that is already taken (txn.LacksOwnZxid).
//
// The result `ambiguous` means that the returned record is an undecodable write
// at the start of the oldest log. Such a record may repeat the zxid of a txn
// that has been purged.
func (h *historyReader) nextNumbered() (payload []byte, ambiguous bool, err error) {
	for {
		if payload, err = h.scanner.next(); err != nil || txn.TypeOf(payload) != wire.OpError {
			return payload, false, err
		}
		var t txn.Txn
		if t.Decode(payload) != nil || !t.IsUndecodableWrite() {
			return payload, false, nil
		}
		if !h.started && t.Zxid <= h.last {
			// Do not skip this record: it may be the real txn with the zxid h.last,
			// after which the reader is to start.
			return payload, false, nil
		}
		if t.LacksOwnZxid(h.last) {
			continue
		}
		opensLog := !h.started && h.at.off == int64(len(logHeader))
		if !opensLog || h.rewound || h.at.file == 0 {
			return payload, opensLog && h.at.file == 0, nil
		}
		// This log starts with an undecodable write, and so may be named after a
		// repeated zxid. The real txn with that zxid would then be at the end of
		// the previous log, so read that log first.
		h.close()
		h.pos, h.rewound = position{file: h.at.file - 1}, true
	}
}

// seek moves to the first record above h.last, and lowers h.last to the zxid
// that directly precedes that record in the history. It reports false if the
// preceding zxid cannot be established.
func (h *historyReader) seek() (bool, error) {
	defer h.close()
	for {
		payload, ambiguous, err := h.nextNumbered()
		if err != nil {
			return false, err
		}
		z := txn.ZxidOf(payload)
		if z <= h.last {
			continue
		}
		if ambiguous {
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
