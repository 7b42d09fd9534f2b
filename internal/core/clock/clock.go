// Package clock is time as a replica sees it. The shell sets it at each entry
// into the loop, and nothing else moves it.
package clock

import "time"

// maxStep is the most that Awake advances at once. The shell ticks far more often.
const maxStep = 100 * time.Millisecond

// A Clock holds three readings of the present.
type Clock struct {
	// Now is monotonic. Promises to others, such as leases, are measured by it.
	Now time.Duration
	// Awake leaves out the time in which this process did not run. Others'
	// silence is measured by it, since a paused process could not have heard them.
	Awake time.Duration
	// UnixMs goes into txns. It may jump either way.
	UnixMs int64
}

// Set moves the clock, and reports whether the process has been stalled.
func (c *Clock) Set(now time.Duration, unixMs int64) (stalled bool) {
	step := max(0, now-c.Now)
	c.Now, c.Awake, c.UnixMs = c.Now+step, c.Awake+min(step, maxStep), unixMs
	return step > maxStep
}
