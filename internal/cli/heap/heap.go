// Package heap sets the garbage collector for a process that is one server.
//
// The tree is outside the heap, which is therefore small and busy: by default it
// would be collected far too often. Yet a heap that bad clients have filled must not
// double, and one that a burst has grown should shrink again.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/zooid/zooid/internal/pace"
)

const (
	// A collection is due when the heap has grown by headroom, and by percent of what lives.
	headroom = 32 << 20
	percent  = 40

	glance = 500 * time.Millisecond
	// A server is quiet if it allocates less than trickle between two glances.
	trickle = 256 << 10
	// worthFreeing is the least allocation after which a quiet server gives memory back.
	worthFreeing = 4 << 20
)

// Manage rules the collector until ctx ends, unless the environment does.
func Manage(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	// The ballast counts as live, but is never touched, and so takes no memory.
	ballast := make([]byte, headroom*100/percent)
	defer runtime.KeepAlive(ballast)
	defer debug.SetGCPercent(debug.SetGCPercent(percent))

	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	read := func() (allocated, toScan uint64) {
		metrics.Read(samples)
		return samples[0].Value.Uint64(), samples[1].Value.Uint64()
	}
	last, _ := read()
	for freed := last; pace.Sleep(ctx, glance); {
		// The more there is to scan, the more garbage it takes to be worth it.
		allocated, toScan := read()
		if allocated-last < trickle && allocated-freed > worthFreeing+toScan/8 {
			debug.FreeOSMemory()
			freed = allocated
		}
		last = allocated
	}
}
