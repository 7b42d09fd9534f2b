package usage

import "time"

// precision is how many requests of a connection are counted one by one. After those, about one in
// n/precision is counted, where n is the number so far.
const precision = 128

// A Sampler picks which of one connection's requests to count. The zero Sampler is ready to use.
type Sampler struct {
	seen, skipped, gap int64
	random             uint64
}

// Next returns how many requests the next one stands for, or 0 if it is not to be counted.
func (s *Sampler) Next(u *Usage) (times int64) {
	// A rare request that is large would be either missed or multiplied, so count each of those.
	if u.BytesIn+u.BytesOut > 16<<10 || u.Work > 50*time.Microsecond {
		return 1
	}
	s.seen++
	if s.skipped < s.gap {
		s.skipped++
		return 0
	}
	// The gaps vary, because a fixed one could hit the same step of a client's loop every time.
	s.random = s.random*6364136223846793005 + 1442695040888963407
	times, s.skipped, s.gap = s.skipped+1, 0, int64(s.random>>33)%(2*(s.seen/precision)+1)
	return times
}
