package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/pace"
)

const (
	// A garbage collection is due when the heap has grown by gcHeadroom bytes plus
	// gcPercent percent of the live heap.
	gcHeadroom = 32 << 20
	gcPercent  = 40

	heapCheckInterval = 500 * time.Millisecond
	// A server counts as idle if it allocates fewer than idleAllocation bytes in one
	// heapCheckInterval.
	idleAllocation = 256 << 10
	// worthFreeing limits how often a server returns memory to the operating system. The
	// server must allocate at least this many bytes between two such returns.
	worthFreeing = 4 << 20
)

// manageHeap tunes the garbage collector for a server's process until ctx ends. It does
// nothing if the operator has set GOGC or GOMEMLIMIT.
//
// The znodes are stored outside the Go heap, so the heap is small and busy, and Go's default
// setting would collect it far too often. But if misbehaving clients fill the heap, the
// default would let it double, which is too much. Also, a heap that grew during a burst
// should shrink again.
func manageHeap(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	var ended atomic.Bool
	defer ended.Store(true)
	adjustGCPercent(gcPercent, &ended)

	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	read := func() (allocated, toScan uint64) {
		metrics.Read(samples)
		return samples[0].Value.Uint64(), samples[1].Value.Uint64()
	}
	last, _ := read()
	for freed := last; pace.Sleep(ctx, heapCheckInterval); {
		allocated, toScan := read()
		// A forced collection costs more when there is more heap to scan. So the larger
		// toScan is, the more garbage must build up before a collection is forced.
		if allocated-last < idleAllocation && allocated-freed > worthFreeing+toScan/8 {
			debug.FreeOSMemory()
			freed = allocated
		}
		last = allocated
	}
}

// adjustGCPercent sets GOGC to wantedGCPercent, now and after each collection until `ended` is true.
func adjustGCPercent(percent int, ended *atomic.Bool) {
	if ended.Load() {
		return
	}
	// Setting the percentage stops the world for a moment, so leave out small changes.
	if wanted := wantedGCPercent(); wanted > percent+percent/8 || wanted < percent-percent/8 {
		percent = wanted
		debug.SetGCPercent(percent)
	}
	// An object that nothing refers to is cleaned up after the next collection.
	runtime.AddCleanup(new(*byte), func(percent int) { adjustGCPercent(percent, ended) }, percent)
}

// wantedGCPercent returns the value of GOGC that gives the heap, at its present size, gcHeadroom
// on top of gcPercent. An unused allocation would do the same without any adjusting, but it would
// count against the limits of ulimit -d and -v.
func wantedGCPercent() int {
	// The collector never sets its goal below 4 MiB times the percentage.
	const leastBase = 4 << 20
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	return gcPercent + int(100*gcHeadroom/max(samples[0].Value.Uint64()+samples[1].Value.Uint64(), leastBase))
}
