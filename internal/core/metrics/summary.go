// Package metrics summarizes durations, such as request latencies. Its types
// are plain values that use no lock, clock or allocation. The caller must
// synchronize access to them.
package metrics

import (
	"math/bits"
	"time"
)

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

const (
	// stepBits gives eight buckets per doubling of the duration, so a quantile is
	// accurate to within 7%.
	stepBits = 3
	// buckets is enough to cover durations from a microsecond to more than an
	// hour.
	buckets = 30 << stepBits
	// decayWeight is the total count at which all buckets are halved, so that
	// quantiles reflect recent events.
	decayWeight = 1 << 14
)

// A Distribution is a Summary that also estimates quantiles.
type Distribution struct {
	Summary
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
	micros := uint64(max(d.Microseconds(), 0))
	shift := max(bits.Len64(micros)-stepBits-1, 0)
	weight := uint32(min(n, decayWeight))
	x.counts[min(shift<<stepBits+int(micros>>shift), buckets-1)] += weight
	x.weight += weight
}

// Quantile estimates the duration that the fraction q of recent events did not
// exceed.
func (x *Distribution) Quantile(q float64) time.Duration {
	var seen uint32
	for i, n := range x.counts {
		seen += n
		if n > 0 && float64(seen) >= q*float64(x.weight) {
			shift := max(i>>stepBits-1, 0)
			middle := time.Duration(2*(i-shift<<stepBits)+1) << shift * time.Microsecond / 2
			return min(max(middle, x.Min), x.Max)
		}
	}
	return 0
}
