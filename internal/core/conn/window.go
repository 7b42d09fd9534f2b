package conn

import (
	"time"

	"github.com/zooid/zooid/internal/core/clock"
)

const (
	maxWindow = 250 * time.Millisecond
	// queueDelay is how much longer than twice its unloaded time a write may take, before the
	// window shrinks.
	queueDelay = 5 * time.Millisecond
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
	// unloaded is the smoothed time that a write takes when little is ahead of it.
	unloaded time.Duration
	// wasFull means that a write has had to wait since the size last changed.
	wasFull bool

	// One write at a time is timed. These are its mark, or 0 if there is none, the time at which
	// it was sent, and the work that was in flight then.
	timedMark, timedAt, timedLoad time.Duration
	// The marks up to forgivenMark count as confirmed from the time forgiveAt.
	forgivenMark, forgiveAt time.Duration
}

func newWindow(opts *Options) window {
	least := 4 * opts.Limits.Slice
	return window{clock: opts.Clock, size: least, least: least}
}

func (w *window) hasRoom() bool {
	if w.forgivenMark > w.confirmed && w.clock.Now >= w.forgiveAt {
		w.confirmed = w.forgivenMark
		if w.timedMark <= w.confirmed {
			w.timedMark = 0
		}
	}
	full := w.sent-w.confirmed >= w.size
	w.wasFull = w.wasFull || full
	return !full
}

// add counts a write that is being sent, and returns its mark.
func (w *window) add(work time.Duration) (mark time.Duration) {
	w.sent += work
	if w.timedMark == 0 {
		w.timedMark, w.timedAt, w.timedLoad = w.sent, w.clock.Now, w.sent-w.confirmed
	}
	return w.sent
}

// confirm records that the write with this mark has been answered.
func (w *window) confirm(mark time.Duration) {
	w.confirmed = max(w.confirmed, mark)
	if w.timedMark != 0 && mark >= w.timedMark {
		if mark == w.timedMark {
			w.resize(max(w.clock.Now-w.timedAt, time.Microsecond))
		}
		w.timedMark = 0
	}
}

func (w *window) resize(took time.Duration) {
	switch {
	case w.unloaded == 0:
		w.unloaded = took
	case took < w.unloaded || w.timedLoad <= 2*w.least:
		w.unloaded += (took - w.unloaded) / 4
	}
	factor := min(max(float64(2*w.unloaded+queueDelay)/float64(took), 0.75), 2)
	if factor < 1 || w.wasFull {
		w.size = min(max(time.Duration(float64(w.size)*factor), w.least), maxWindow)
	}
	w.wasFull = false
}

// abandon is called for a connection that has ended, with the mark of its last write.
func (w *window) abandon(mark time.Duration) {
	if mark > max(w.confirmed, w.forgivenMark) {
		w.forgivenMark, w.forgiveAt = mark, w.clock.Now+forgiveAfter
	}
}
