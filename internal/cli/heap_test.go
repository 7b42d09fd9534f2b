package cli

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"
)

func runtimeMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestMemoryGoesBackOnceAfterABurst(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	synctest.Test(t, func(t *testing.T) {
		go manageHeap(t.Context())
		synctest.Wait()
		const forced = "/gc/cycles/forced:gc-cycles"
		before := runtimeMetric(forced)
		for size := worthFreeing; size < worthFreeing+5; size++ {
			runtime.KeepAlive(make([]byte, size))
			<-time.After(heapCheckInterval)
			synctest.Wait()
		}
		if n := runtimeMetric(forced) - before; n != 0 {
			t.Errorf("%d collections were forced during the burst", n)
		}
		<-time.After(time.Minute)
		if n := runtimeMetric(forced) - before; n != 1 {
			t.Errorf("%d collections were forced after the burst, want 1", n)
		}
	})
}

func TestEnvironmentOverridesHeapTuning(t *testing.T) {
	for name, value := range map[string]string{"GOGC": "100", "GOMEMLIMIT": "1GiB"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			synctest.Test(t, func(t *testing.T) {
				before := runtimeMetric("/gc/gogc:percent")
				go manageHeap(t.Context())
				synctest.Wait()
				if got := runtimeMetric("/gc/gogc:percent"); got != before {
					t.Errorf("the collector was set to %d%%", got)
				}
			})
		})
	}
}

func TestHeadroomTakesNoMemory(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	synctest.Test(t, func(t *testing.T) {
		runtime.GC()
		before := runtimeMetric("/gc/heap/live:bytes")
		go manageHeap(t.Context())
		synctest.Wait()
		runtime.GC()
		live, goal := runtimeMetric("/gc/heap/live:bytes"), runtimeMetric("/gc/heap/goal:bytes")
		if live > before+gcHeadroom/8 || goal < live+gcHeadroom/2 {
			t.Errorf("the heap went from %d to %d bytes, and its goal is %d", before, live, goal)
		}
	})
}
