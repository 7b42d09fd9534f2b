package metrics

import (
	"testing"
	"time"
)

func TestQuantilesAreCloseAndFollowRecentEvents(t *testing.T) {
	var x Distribution
	want := func(q float64, d time.Duration) {
		t.Helper()
		if got := x.Quantile(q); (got - d).Abs() > d*7/100 {
			t.Errorf("quantile %v is %v, want about %v", q, got, d)
		}
	}
	want(0.5, 0)
	for i := range 1000 {
		x.Add(time.Duration(i+1)*time.Millisecond, 1)
	}
	want(0.5, 500*time.Millisecond)
	want(0.99, 990*time.Millisecond)
	if x.Summary != (Summary{time.Millisecond, time.Second, 500500 * time.Millisecond, 1000}) {
		t.Errorf("the totals are %+v", x.Summary)
	}
	for range 20 {
		x.Merge(Summary{time.Minute, time.Minute, 10000 * time.Minute, 10000})
	}
	want(0.001, time.Minute)
}
