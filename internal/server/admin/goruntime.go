package admin

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"
)

// A runtimeMetric is one of the standard go_* metrics.
type runtimeMetric struct {
	name, kind string
	// sources names the values of runtime/metrics whose sum is the metric, separated by spaces.
	sources string
	help    string
}

func runtimeMetrics() []runtimeMetric {
	const (
		objects  = "/memory/classes/heap/objects:bytes"
		unused   = "/memory/classes/heap/unused:bytes"
		free     = "/memory/classes/heap/free:bytes"
		released = "/memory/classes/heap/released:bytes"
	)
	return []runtimeMetric{
		{"go_goroutines", "gauge", "/sched/goroutines:goroutines", "Goroutines that exist now."},
		{"go_threads", "gauge", "/sched/threads/total:threads", "Threads that the Go runtime owns."},
		{"go_sched_gomaxprocs_threads", "gauge", "/sched/gomaxprocs:threads", "The most threads that can run Go code at once."},
		{"go_gc_gogc_percent", "gauge", "/gc/gogc:percent", "How far the heap may grow between two garbage collections."},
		{"go_gc_gomemlimit_bytes", "gauge", "/gc/gomemlimit:bytes", "The memory that the Go runtime tries to stay below."},
		{"go_memstats_alloc_bytes", "gauge", objects, "The size of the heap's objects, including garbage that is not yet freed."},
		{"go_memstats_alloc_bytes_total", "counter", "/gc/heap/allocs:bytes", "Bytes that have ever been allocated on the heap."},
		{"go_memstats_mallocs_total", "counter", "/gc/heap/allocs:objects /gc/heap/tiny/allocs:objects", "Objects that have ever been allocated on the heap."},
		{"go_memstats_frees_total", "counter", "/gc/heap/frees:objects /gc/heap/tiny/allocs:objects", "Objects on the heap that have been freed."},
		{"go_memstats_heap_alloc_bytes", "gauge", objects, "The size of the heap's objects, the same as go_memstats_alloc_bytes."},
		{"go_memstats_heap_objects", "gauge", "/gc/heap/objects:objects", "Objects on the heap, including garbage that is not yet freed."},
		{"go_memstats_heap_inuse_bytes", "gauge", objects + " " + unused, "The size of the heap's spans that hold objects."},
		{"go_memstats_heap_idle_bytes", "gauge", free + " " + released, "The size of the heap's spans that hold no object."},
		{"go_memstats_heap_released_bytes", "gauge", released, "Heap memory that has been returned to the system."},
		{"go_memstats_heap_sys_bytes", "gauge", objects + " " + unused + " " + free + " " + released, "Address space that the heap has obtained from the system."},
		{"go_memstats_stack_inuse_bytes", "gauge", "/memory/classes/heap/stacks:bytes", "Memory that is held for the stacks of goroutines."},
		{"go_memstats_next_gc_bytes", "gauge", "/gc/heap/goal:bytes", "The heap size by which the next garbage collection should end."},
		{"go_memstats_sys_bytes", "gauge", "/memory/classes/total:bytes", "Address space that the Go runtime has obtained from the system."},
	}
}

// goRuntime writes the standard go_* metrics. It avoids runtime.ReadMemStats, which would pause
// every client at each scrape.
func (e *prometheusSink) goRuntime() {
	e.info("go_info", "version", runtime.Version(), "The version of Go that built the server, in the label.")
	for _, metric := range runtimeMetrics() {
		if sum, known := readRuntime(metric.sources); known {
			e.declare(metric.name, metric.kind, metric.help)
			e.sample(metric.name, sum)
		}
	}
	const pauses = "go_gc_duration_seconds"
	gc := debug.GCStats{PauseQuantiles: make([]time.Duration, 5)}
	debug.ReadGCStats(&gc)
	e.declare(pauses, "summary", "The time for which a garbage collection paused the process.")
	for i, pause := range gc.PauseQuantiles {
		e.labelled(pauses, "quantile", fmt.Sprint(float64(i)/4), pause.Seconds())
	}
	e.sample(pauses+"_sum", gc.PauseTotal.Seconds())
	e.sample(pauses+"_count", gc.NumGC)
	e.gauge("go_memstats_last_gc_time_seconds", gc.LastGC.Unix(), "The Unix time of the latest garbage collection, or 0 if there was none.")
}

func readRuntime(sources string) (sum uint64, known bool) {
	var samples []metrics.Sample
	for name := range strings.FieldsSeq(sources) {
		samples = append(samples, metrics.Sample{Name: name})
	}
	metrics.Read(samples)
	for _, sample := range samples {
		if sample.Value.Kind() != metrics.KindUint64 {
			return 0, false
		}
		sum += sample.Value.Uint64()
	}
	return sum, true
}
