package pace

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestBulkWorkRestsOnlyWhileOthersAreBusy(t *testing.T) {
	for _, tc := range []struct {
		busy       bool
		step, want time.Duration
	}{
		{false, time.Millisecond, 100 * time.Millisecond},
		{true, time.Millisecond, 500 * time.Millisecond},
		{true, workSlice / 10, 50 * workSlice},
		{true, time.Second, 100 * (time.Second + longestRest)},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, yield := time.Now(), Bulk(func() bool { return tc.busy })
			for range 100 {
				<-time.After(tc.step)
				yield()
			}
			if took := time.Since(began); took != tc.want {
				t.Errorf("%+v took %v", tc, took)
			}
		})
	}
}
