package txn

import (
	"hash/fnv"
	"slices"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// MaxSpans is how many epochs a Lineage remembers. Older ones are forgotten.
const MaxSpans = 128

// A Span describes the txns that a history has in one epoch: those from counter
// 1 up to Last.
type Span struct {
	Last Zxid
	// FirstTxnHash is a hash of the header of the epoch's first txn, or 0 if that
	// txn is not known. Different ensembles use the same zxids, and only this
	// hash tells their epochs apart.
	FirstTxnHash uint64
}

// A Lineage summarizes which txns a history holds, so that two servers can
// compare their histories without reading their logs.
type Lineage struct {
	// Base is the zxid from which on the lineage describes the history. The field
	// Spans lists every epoch that has txns, starting with the epoch of Base.
	Base Zxid
	// Whole means that the history has no txns before Base, as in a new ensemble
	// or after a restore. Otherwise the earlier txns are unknown.
	Whole bool
	// Rescue is the epoch that this history was given when an operator last ran
	// `zooid rescue` to make it replace all others. It is 0 if that never
	// happened.
	Rescue int64
	Spans  []Span
}

// LineageAt returns the lineage of a history of which nothing is known except
// that it ends at z.
func LineageAt(z Zxid) Lineage {
	if z.Counter() == 0 {
		return Lineage{Base: z, Whole: z == 0}
	}
	return Lineage{Base: z, Spans: []Span{{Last: z}}}
}

// Last returns the end of the history.
func (l Lineage) Last() Zxid {
	if len(l.Spans) == 0 {
		return l.Base
	}
	return l.Spans[len(l.Spans)-1].Last
}

// Inherited returns the zxid of the last txn before the newest epoch that has
// txns, or 0 if no earlier epoch is known. The newest epoch's leader inherited
// the history up to that zxid. A leader proposes only after a quorum has
// adopted its history, so everything up to that zxid has committed.
func (l Lineage) Inherited() Zxid {
	if len(l.Spans) < 2 {
		return 0
	}
	return l.Spans[len(l.Spans)-2].Last
}

// Extend adds the next encoded txn to the lineage. It changes Spans in place,
// so a plain copy of the Lineage changes too. Use UpTo to make an independent
// copy.
func (l *Lineage) Extend(payload []byte) {
	z := ZxidOf(payload)
	if n := len(l.Spans); n > 0 && l.Spans[n-1].Last.Epoch() == z.Epoch() {
		l.Spans[n-1].Last = z
		return
	}
	hash := fnv.New64a()
	hash.Write(payload[:HeaderSize])
	l.Spans = append(l.Spans, Span{Last: z, FirstTxnHash: hash.Sum64() | 1})
	l.forgetOldest()
}

func (l *Lineage) forgetOldest() {
	if extra := len(l.Spans) - MaxSpans; extra > 0 {
		l.Spans = slices.Delete(l.Spans, 0, extra)
		l.Base, l.Whole = MakeZxid(l.Spans[0].Last.Epoch(), 1), false
	}
}

// UpTo returns a copy of the lineage without the txns above z.
func (l Lineage) UpTo(z Zxid) Lineage {
	if z < l.Base {
		return LineageAt(z)
	}
	spans := make([]Span, 0, len(l.Spans))
	for _, s := range l.Spans {
		if MakeZxid(s.Last.Epoch(), 1) <= z {
			spans = append(spans, Span{Last: min(s.Last, z), FirstTxnHash: s.FirstTxnHash})
		}
	}
	l.Spans = spans
	return l
}

func (l Lineage) span(epoch int64) (Span, bool) {
	for _, s := range slices.Backward(l.Spans) {
		if s.Last.Epoch() == epoch {
			return s, true
		}
	}
	return Span{}, false
}

// Lacks reports whether the lineage proves that the history has no txn with
// zxid z. It returns false if the lineage does not reach back far enough to
// tell.
func (l Lineage) Lacks(z Zxid) bool {
	switch {
	case z.Counter() == 0:
		return false
	case z.Epoch() < l.Base.Epoch():
		return l.Whole
	}
	s, _ := l.span(z.Epoch())
	return s.Last < z
}

// Has reports whether the lineage proves that the history passes through z, if
// it has come that far.
func (l Lineage) Has(z Zxid) bool {
	s, _ := l.span(z.Epoch())
	return z >= l.Base && (z.Counter() == 0 || z <= s.Last)
}

// Next returns the zxid of the txn that follows z, or false if there is none.
// The history must pass through z.
func (l Lineage) Next(z Zxid) (Zxid, bool) {
	if l.Last() <= z {
		return 0, false
	}
	i := len(l.Spans) - 1
	for i > 0 && l.Spans[i-1].Last > z {
		i--
	}
	return max(z+1, MakeZxid(l.Spans[i].Last.Epoch(), 1)), true
}

// Holds reports whether the lineages prove that l's history contains every txn
// of the other history up to z.
func (l Lineage) Holds(other Lineage, z Zxid) bool {
	if z.Counter() == 0 {
		return z == 0 || z == l.Base
	}
	own, _ := l.span(z.Epoch())
	theirs, _ := other.span(z.Epoch())
	return own.Last >= z && own.FirstTxnHash != 0 && own.FirstTxnHash == theirs.FirstTxnHash
}

// Contradicts returns an epoch that began with different txns in the two
// histories. If there is such an epoch, the histories come from different
// ensembles.
func (l Lineage) Contradicts(other Lineage) (epoch int64, found bool) {
	for _, own := range l.Spans {
		if theirs, _ := other.span(own.Last.Epoch()); own.FirstTxnHash != 0 && theirs.FirstTxnHash != 0 && own.FirstTxnHash != theirs.FirstTxnHash {
			return own.Last.Epoch(), true
		}
	}
	return 0, false
}

// Then joins two lineages. The result is l up to the zxid later.Base, followed
// by the lineage `later`. If l does not contain later.Base, the method returns
// `later` unchanged, and false.
func (l Lineage) Then(later Lineage) (Lineage, bool) {
	joined := l.UpTo(later.Base)
	if later.Base < l.Base || joined.Last() != later.Base {
		return later, false
	}
	for _, s := range later.Spans {
		if n := len(joined.Spans); n > 0 && joined.Spans[n-1].Last.Epoch() == s.Last.Epoch() {
			joined.Spans[n-1].Last = s.Last
		} else {
			joined.Spans = append(joined.Spans, s)
		}
	}
	joined.forgetOldest()
	return joined, true
}

// Append encodes the lineage.
func (l Lineage) Append(b []byte) []byte {
	b = wire.AppendLong(wire.AppendBool(wire.AppendLong(b, l.Base), l.Whole), l.Rescue)
	b = wire.AppendInt(b, int32(len(l.Spans)))
	for _, s := range l.Spans {
		b = wire.AppendLong(wire.AppendLong(b, s.Last), int64(s.FirstTxnHash))
	}
	return b
}

// ReadLineage decodes what Append wrote. The caller must check r.Err.
func ReadLineage(r *wire.Reader) Lineage {
	const spanSize = 16
	l := Lineage{Base: Zxid(r.Long()), Whole: r.Bool(), Rescue: r.Long()}
	count := r.Count(spanSize)
	if count > MaxSpans {
		r.Reject()
		return Lineage{}
	}
	for range count {
		l.Spans = append(l.Spans, Span{Last: Zxid(r.Long()), FirstTxnHash: uint64(r.Long())})
	}
	return l
}
