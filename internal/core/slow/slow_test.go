package slow

import (
	"testing"
	"time"
)

func TestAStallKeepsItsSlowestAndPushesOutNothingEarlier(t *testing.T) {
	var l Log
	add := func(now, took time.Duration) { l.Add(now, took, func() Request { return Request{} }) }
	add(0, 1)
	for took := range time.Duration(100_000) {
		add(time.Minute, took*7919%100_000)
	}
	kept := l.Recent()
	if len(kept) != 1+perInterval || kept[0].At != 0 || l.Total() != 100_001 {
		t.Fatalf("%d of %d are kept, and the first is %+v", len(kept), l.Total(), kept[0])
	}
	for _, r := range kept[1:] {
		if r.Took < 100_000-perInterval {
			t.Errorf("one of only %d is kept", r.Took)
		}
	}
	if worst, count := l.TakeWorst(); worst.Took != 99_999 || count != 100_001 {
		t.Errorf("the worst of %d took %d", count, worst.Took)
	}
	for i := range time.Duration(3 * capacity) {
		add(time.Hour+i*time.Second, 1)
	}
	if kept = l.Recent(); len(kept) > capacity || kept[len(kept)-1].At != time.Hour+(3*capacity-1)*time.Second {
		t.Errorf("%d are kept, up to %v", len(kept), kept[len(kept)-1].At)
	}
}
