package sim

import (
	"flag"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seeds     = flag.Uint64("seeds", 3000, "how many seeds to run")
	firstSeed = flag.Uint64("first", 1, "the first of those seeds")
	enough    = flag.Uint64("failures", 5, "stop after this many seeds have failed")
	oneSeed   = flag.Uint64("seed", 0, "run this seed alone, and print its faults and logs")
)

func TestMain(m *testing.M) {
	// A run has very little live memory, so at the default setting the garbage collector would
	// run all the time.
	debug.SetGCPercent(1000)
	m.Run()
}

func TestRandom(t *testing.T) {
	first, count := *firstSeed, *seeds
	var trace io.Writer
	if *oneSeed != 0 {
		first, count, trace = *oneSeed, 1, os.Stdout
	} else if testing.Short() {
		count = min(count, 100)
	}
	var next, failures, txns, answered, faults, reconfigs, accidents, forks, subtrees atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < count && failures.Load() < *enough; i = next.Add(1) - 1 {
				summary, err := Random(first+i, trace)
				if err != nil {
					failures.Add(1)
					t.Errorf("%v\nreplay: go test ./internal/testkit/sim -run TestRandom -seed %d", err, first+i)
				}
				txns.Add(uint64(summary.Txns))
				answered.Add(uint64(summary.Answered))
				reconfigs.Add(uint64(summary.Reconfigs))
				accidents.Add(uint64(summary.Accidents))
				subtrees.Add(uint64(summary.Subtrees))
				forks.Add(uint64(summary.Forks))
				faults.Add(uint64(summary.Faults))
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds: %d faults, %d accidents, %d forks, %d reconfigs, %d txns, %d calls answered, %d subtrees removed",
		count, faults.Load(), accidents.Load(), forks.Load(), reconfigs.Load(), txns.Load(), answered.Load(), subtrees.Load())
	if count >= 100 && !t.Failed() && (answered.Load() < 100*count || reconfigs.Load() < count/2 || accidents.Load() < count/4 || subtrees.Load() < count/4) {
		t.Error("the runs did too little to show anything")
	}
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	for seed := uint64(1); seed <= 30; seed++ {
		first, _ := Random(seed, nil)
		if again, err := Random(seed, nil); err != nil || again != first {
			t.Errorf("seed %d gave %+v, then %+v (%v)", seed, first, again, err)
		}
	}
}
