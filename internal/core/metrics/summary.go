// Package metrics summarizes durations, such as request latencies. Its types
// are plain values that use no lock, clock or allocation. The caller must
// synchronize access to them.
package metrics

import "time"

// A Summary holds the minimum, the maximum, the sum and the number of some durations.
type Summary struct {
	Min, Max, Total time.Duration
	Count           int64
}

// Add counts n events that each took d.
func (s *Summary) Add(d time.Duration, n int64) {
	d = max(d, 0)
	s.Merge(Summary{d, d, d * time.Duration(n), n})
}

// Merge adds the events of another Summary.
func (s *Summary) Merge(other Summary) {
	if other.Count == 0 {
		return
	}
	if s.Count == 0 || other.Min < s.Min {
		s.Min = other.Min
	}
	s.Max = max(s.Max, other.Max)
	s.Total += other.Total
	s.Count += other.Count
}

// Mean returns the average duration, or 0 if there are no events.
func (s *Summary) Mean() time.Duration { return s.Total / time.Duration(max(1, s.Count)) }

// decayWeight is the total count at which all buckets are halved, so that
// quantiles reflect recent events.
const decayWeight = 1 << 14

// A Distribution is a Summary that also estimates quantiles.
type Distribution struct {
	Summary
	// All counts every event, and never forgets one.
	All    Histogram
	counts [buckets]uint32
	weight uint32
}

// Add counts n events that each took d.
func (x *Distribution) Add(d time.Duration, n int64) {
	x.Summary.Add(d, n)
	x.place(d, n)
}

// Merge adds the events of a Summary. A Summary lacks the individual durations,
// so the slowest event is counted at other.Max, and the remaining events at
// their mean.
func (x *Distribution) Merge(other Summary) {
	x.Summary.Merge(other)
	if other.Count > 1 {
		x.place((other.Total-other.Max)/time.Duration(other.Count-1), other.Count-1)
	}
	x.place(other.Max, min(other.Count, 1))
}

func (x *Distribution) place(d time.Duration, n int64) {
	for x.weight >= decayWeight {
		x.weight = 0
		for i := range x.counts {
			x.counts[i] /= 2
			x.weight += x.counts[i]
		}
	}
	bucket, weight := bucketOf(d), uint32(min(n, decayWeight))
	x.All[bucket] += n
	x.counts[bucket] += weight
	x.weight += weight
}

// Quantile estimates the duration that the fraction q of recent events did not
// exceed.
func (x *Distribution) Quantile(q float64) time.Duration {
	var seen uint32
	for i, n := range x.counts {
		seen += n
		if n > 0 && float64(seen) >= q*float64(x.weight) {
			return min(max(middleOf(i), x.Min), x.Max)
		}
	}
	return 0
}
