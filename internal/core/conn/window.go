package conn

import (
	"cmp"
	"time"

	"github.com/zooid/zooid/internal/core/clock"
	"github.com/zooid/zooid/internal/protocol/txn"
)

const (
	// maxWindow is the most work that a server ever has in flight.
	maxWindow = 250 * time.Millisecond
	// The window shrinks when a write takes longer than twice the latency of an idle ensemble,
	// plus queueDelay.
	queueDelay = 5 * time.Millisecond
	// relearnAfter is how long writes must stay too slow, even with the smallest window, before
	// their latency is accepted as that of an idle ensemble.
	relearnAfter = 2 * time.Second
	// forgiveAfter is how long the writes of a connection that has ended go on filling the window.
	// Nobody notes their commits, and a client must not get past the window by reconnecting.
	forgiveAfter = 100 * time.Millisecond
)

// A window limits the work of the writes that this server has sent to the leader, and that have
// not committed yet. No fixed size would do: a slow disk or a distant leader needs much in flight
// to be used well, and the same amount would only be a long queue elsewhere. So, as in TCP Vegas,
// the window grows while writes take little longer than on an idle server, and shrinks otherwise.
type window struct {
	clock       *clock.Clock
	size, least time.Duration
	// sent is the work of all writes so far. Its value after a write is that write's mark. Writes
	// commit in order, so the commit of one confirms all marks up to its own.
	sent, confirmed time.Duration
	// unloaded is the shortest time that a write has taken.
	unloaded time.Duration
	// Every write has been too slow since the time slowSince. The fastest of them took fastestSince.
	slowSince, fastestSince time.Duration

	// One write at a time is timed as a sample of the latency.
	sample timedWrite
	// A huge write is one that exceeds the window by itself. It cannot be cut into slices, so while
	// the ensemble is shared with clients that make small writes, each is followed by a rest. The
	// field `huge` is the one in flight.
	huge                   timedWrite
	restUntil, sharedUntil time.Duration
	// The marks up to forgivenMark count as confirmed from the time forgiveAt.
	forgivenMark, forgiveAt time.Duration
}

// A timedWrite is a write in flight, or none if its mark is 0.
type timedWrite struct {
	mark, at time.Duration
	// load is the work that was in flight once it had been sent.
	load time.Duration
}

func newWindow(opts *Options) window {
	least := 4 * opts.Limits.Slice
	return window{clock: opts.Clock, size: least, least: least}
}

func (w *window) hasRoom() bool {
	if w.forgivenMark > w.confirmed && w.clock.Now >= w.forgiveAt {
		w.confirm(w.forgivenMark)
	}
	return w.sent-w.confirmed < w.size
}

// isResting reports whether huge writes have to wait, even if there is room.
func (w *window) isResting() bool {
	return w.clock.Now < w.sharedUntil && (w.huge.mark != 0 || w.clock.Now < w.restUntil)
}

func (w *window) isHuge(work time.Duration) bool { return work > max(w.size, 2*w.least) }

// add counts a write that is being sent, and returns its mark.
func (w *window) add(work time.Duration) (mark time.Duration) {
	w.sent += work
	sent := timedWrite{mark: w.sent, at: w.clock.Now, load: w.sent - w.confirmed}
	if w.sample.mark == 0 {
		w.sample = sent
	}
	if w.isHuge(work) {
		w.huge = sent
	}
	return w.sent
}

// confirm records that the writes up to this mark have been answered.
func (w *window) confirm(mark time.Duration) {
	now := w.clock.Now
	if w.sample.mark != 0 && mark >= w.sample.mark {
		// The writes that were sent after it have shared its batches, so they count as load too.
		load := w.sample.load + w.sent - w.sample.mark
		// The clock stands still during a turn, so add an estimate for applying and answering them.
		w.resize(now-w.sample.at+load/4+1, load)
		w.sample.mark = 0
	}
	if w.huge.mark != 0 && mark >= w.huge.mark {
		w.huge.mark, w.restUntil = 0, now+min(2*(now-w.huge.at)+w.huge.load, time.Second)
	}
	w.confirmed = max(w.confirmed, mark)
}

// target returns the longest latency at which the window does not shrink.
func (w *window) target() time.Duration { return 2*w.unloaded + queueDelay }

// resize adapts the window to a write that took the given time, with this much work in flight.
func (w *window) resize(took, load time.Duration) {
	if w.unloaded == 0 || took < w.unloaded {
		w.unloaded = took
	}
	fastest := min(took, cmp.Or(w.fastestSince, took))
	// If even the smallest window has been too slow for a while, the ensemble has become slower.
	switch now := w.clock.Now; {
	case took <= w.target() || w.size > w.least:
		w.slowSince, w.fastestSince = now, 0
	case now-w.slowSince > relearnAfter:
		w.unloaded, w.slowSince, w.fastestSince = fastest, now, 0
	default:
		w.fastestSince = fastest
	}
	factor := min(max(float64(w.target())/float64(took), 0.75), 2)
	if factor < 1 || load >= w.size {
		w.size = min(max(time.Duration(float64(w.size)*factor), w.least), maxWindow)
	}
}

// noteTxn is called for every txn that is applied, whichever server it came from. A small one shows
// that the ensemble has clients whom huge writes would hold up.
func (w *window) noteTxn(x *txn.Txn) {
	const small = 4 << 10
	if len(x.Changes) == 1 && x.Changes[0].Path != nil && len(x.Changes[0].Data) < small {
		w.sharedUntil = w.clock.Now + time.Second
	}
}

// abandon is called for a connection that has dropped its requests, with the mark of its last write.
func (w *window) abandon(mark time.Duration) {
	if mark > max(w.confirmed, w.forgivenMark) {
		w.forgivenMark, w.forgiveAt = mark, w.clock.Now+forgiveAfter
	}
}
