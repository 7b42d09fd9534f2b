package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/core/tree/pages"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// A footprint is what a server could leave behind in the process.
type footprint struct {
	goroutines, descriptors int
	mapped                  int64
	gcPercent, memoryLimit  uint64
}

func measure() footprint {
	gc := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(gc)
	return footprint{runtime.NumGoroutine(), len(harness.Must(os.ReadDir("/proc/self/fd"))), pages.Mapped(), gc[0].Value.Uint64(), gc[1].Value.Uint64()}
}

func TestCloseLeavesNothing(t *testing.T) {
	// With the collector off, no finalizer can close a file that the server has forgotten.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	configs := ensemble(t)
	before := measure()
	// The first round makes new directories, the second loads them, and the third repairs one.
	for round := range 3 {
		var servers []*Server
		for _, cfg := range configs {
			cfg.Settings = append(cfg.Settings, "admin.serverPort=0", "audit.enable=true", "zooid.keeper=true", "snapCount=10", "preAllocSize=64")
			servers = append(servers, mustStart(t, cfg))
		}
		for _, s := range servers {
			harness.Check(t, s.WaitReady(limited(t, time.Minute)))
		}
		c := harness.Must(servers[0].Connect(t.Context(), client.Options{}))
		for i := range 12 {
			_, _, err := c.Create(t.Context(), fmt.Sprint("/", round, "-", i), make([]byte, 100<<10))
			harness.Check(t, err)
		}
		if during := measure(); during.mapped <= before.mapped || during.gcPercent != before.gcPercent || during.memoryLimit != before.memoryLimit {
			t.Errorf("before the start: %+v, while running: %+v", before, during)
		}
		_, err := Start(t.Context(), Config{DataDir: configs[0].DataDir})
		wantError(t, err, ErrDataDir)
		harness.Check(t, c.Close())
		for _, s := range servers {
			harness.Check(t, s.Close())
		}
		if round == 1 {
			damage(t, configs[0].DataDir)
		}
	}
	failLateInTheLoad(t)
	defer func() {
		if t.Failed() {
			stacks := make([]byte, 1<<20)
			t.Logf("before: %+v, after: %+v\n%s", before, measure(), stacks[:runtime.Stack(stacks, true)])
		}
	}()
	harness.Eventually(t, "nothing is left", func() bool {
		after := measure()
		return after.goroutines <= before.goroutines && after.descriptors <= before.descriptors && after.mapped <= before.mapped
	})
}

// failLateInTheLoad starts a server on a log whose damage comes after a megabyte of good data.
func failLateInTheLoad(t *testing.T) {
	cfg := Config{DataDir: t.TempDir(), Settings: []string{"preAllocSize=64"}}
	s := mustStart(t, cfg)
	c := harness.Must(s.Connect(t.Context(), client.Options{}))
	for _, path := range []string{"/a", "/b", "/damaged", "/c"} {
		_, _, err := c.Create(t.Context(), path, make([]byte, 500<<10))
		harness.Check(t, err)
	}
	harness.Check(t, errors.Join(c.Close(), s.Close()))
	log := filepath.Join(cfg.DataDir, "version-2", "log.1")
	harness.WriteFile(t, log, strings.Replace(harness.ReadFile(t, log), "/damaged", "/DAMAGED", 1))
	_, err := Start(t.Context(), cfg)
	wantError(t, err, ErrDataDir)
}
