package metrics

import (
	"math/bits"
	"time"
)

const (
	// stepBits gives eight buckets per doubling of the duration, so a quantile is
	// accurate to within 7%.
	stepBits = 3
	// buckets is enough to cover durations from a microsecond to more than an
	// hour.
	buckets = 30 << stepBits
)

func bucketOf(d time.Duration) int {
	micros := uint64(max(d.Microseconds(), 0))
	shift := max(bits.Len64(micros)-stepBits-1, 0)
	return min(shift<<stepBits+int(micros>>shift), buckets-1)
}

// middleOf returns the duration in the middle of a bucket.
func middleOf(bucket int) time.Duration {
	shift := max(bucket>>stepBits-1, 0)
	return time.Duration(2*(bucket-shift<<stepBits)+1) << shift * time.Microsecond / 2
}

// A Histogram counts events by their duration.
type Histogram [buckets]int64

// Count returns the number of events.
func (h *Histogram) Count() int64 { return sum(h[:]) }

// Below returns how many events took less than d. The result is exact if d is a
// power of two microseconds, because a bucket begins there.
func (h *Histogram) Below(d time.Duration) int64 { return sum(h[:bucketOf(d)]) }

func sum(counts []int64) (total int64) {
	for _, n := range counts {
		total += n
	}
	return total
}

// Since returns the events that h has gained since `earlier` was copied from it. If
// h has been reset meanwhile, those are all of its events.
func (h *Histogram) Since(earlier *Histogram) (gained Histogram) {
	for i := range h {
		if gained[i] = h[i] - earlier[i]; gained[i] < 0 {
			return *h
		}
	}
	return gained
}

// Quantile estimates the duration that the fraction q of the events did not exceed.
// It returns 0 if there are no events.
func (h *Histogram) Quantile(q float64) time.Duration {
	wanted, seen := q*float64(h.Count()), int64(0)
	for i, n := range h {
		if seen += n; n > 0 && float64(seen) >= wanted {
			return middleOf(i)
		}
	}
	return 0
}
