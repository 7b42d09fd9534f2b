package metrics

import (
	"testing"
	"time"
)

func TestAnIntervalHasItsOwnPercentiles(t *testing.T) {
	var d Distribution
	d.Add(time.Second, 1_000_000)
	earlier := d.All
	d.Add(time.Millisecond, 98)
	d.Add(50*time.Millisecond, 2)
	interval := d.All.Since(&earlier)
	for q, want := range map[float64]time.Duration{0.5: time.Millisecond, 0.99: 50 * time.Millisecond} {
		if got := interval.Quantile(q); (got - want).Abs() > want*7/100 {
			t.Errorf("quantile %v is %v, want about %v", q, got, want)
		}
	}
	if all, fast := interval.Count(), interval.Below(1024*time.Microsecond); all != 100 || fast != 98 {
		t.Errorf("%d events, %d of them fast; want 100 and 98", all, fast)
	}

	d = Distribution{}
	d.Add(time.Millisecond, 3)
	if interval = d.All.Since(&earlier); interval.Count() != 3 {
		t.Errorf("after a reset the interval has %d events, want 3", interval.Count())
	}
}
