// Package clock is time as a replica sees it. The driver (the real server or the simulator)
// sets the Clock at the start of each turn of the event loop, and nothing else moves it. So
// the same input always gives the same result, and the simulator can run faster than real
// time.
package clock

import "time"

// maxStep is the most that Awake advances in one turn of the event loop. Turns normally come
// far more often than that, so a longer gap means that the process was paused.
const maxStep = 100 * time.Millisecond

// A Clock holds three readings of the present.
type Clock struct {
	// Now is monotonic time. It measures the deadlines that others rely on, such as the time at
	// which a server must stop answering clients.
	Now time.Duration
	// Awake is monotonic time without the pauses of this process. It measures how long
	// peers and clients have been silent, because a paused process could not have heard
	// them.
	Awake time.Duration
	// UnixMs is the wall clock, which is only used for the times in txns and for session ids. It
	// may jump either way.
	UnixMs int64
}

// Set moves the clock, and reports whether the process has been paused since the last call.
func (c *Clock) Set(now time.Duration, unixMs int64) (stalled bool) {
	step := max(0, now-c.Now)
	c.Now, c.Awake, c.UnixMs = c.Now+step, c.Awake+min(step, maxStep), unixMs
	return step > maxStep
}
