//go:build ecosystem

package applications

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/harness"
)

// A dataset is a topic, a table or the like, with the records that were acknowledged in it.
type dataset struct {
	name    string
	records []string
}

func (d *deployment) newest() *dataset { return d.datasets[len(d.datasets)-1] }

// create adds a dataset. Each attempt uses a new name, because an attempt that reported
// a failure may still have created its dataset.
func (d *deployment) create(t *testing.T) {
	t.Helper()
	harness.Check(t, d.retry(t.Context(), func() error {
		name := "set" + strings.ToLower(rand.Text()[:8])
		if _, err := d.ask(t.Context(), "create", name); err != nil {
			t.Log(err)
			return err
		}
		d.datasets = append(d.datasets, &dataset{name: name})
		return nil
	}))
}

// write adds a batch of random records, and sends it again until it is acknowledged.
func (d *deployment) write(ctx context.Context, set *dataset) error {
	batch := make([]string, 5)
	for i := range batch {
		batch[i] = rand.Text()
	}
	if _, err := d.askUntilAnswered(ctx, append([]string{"write", set.name}, batch...)...); err != nil {
		return err
	}
	set.records = append(set.records, batch...)
	return nil
}

// wantAllRecords checks that every dataset holds exactly the acknowledged records. A
// read that fails is repeated, but the first answer that arrives must be right.
func (d *deployment) wantAllRecords(t *testing.T) {
	t.Helper()
	for _, set := range d.datasets {
		// Remove duplicates. An application that appends to a log holds a batch twice if the
		// first attempt was stored but reported as failed.
		got := slices.Compact(slices.Sorted(slices.Values(d.must(t, "read", set.name))))
		want := slices.Sorted(slices.Values(set.records))
		if !slices.Equal(got, want) {
			t.Fatalf("%s has %d records, want %d; it lacks %v, and has %v besides",
				set.name, len(got), len(want), without(want, got), without(got, want))
		}
	}
}

func without(records, others []string) []string {
	return slices.DeleteFunc(slices.Clone(records), func(r string) bool { return slices.Contains(others, r) })
}

// A load is a goroutine that writes one batch of records after another.
type load struct {
	// The channel `acknowledged` gets a value after each acknowledged batch, but only if a
	// receiver is already waiting.
	acknowledged chan struct{}
	ended        chan struct{}
	err          error // set before ended is closed
}

// underLoad keeps writing to the newest dataset while it calls the function `disturb`. Writes
// must succeed both before and after that call.
func (d *deployment) underLoad(t *testing.T, disturb func(*load)) {
	t.Helper()
	l := &load{acknowledged: make(chan struct{}), ended: make(chan struct{})}
	stopping, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		defer close(l.ended)
		// Limit the rate of writes, to leave CPU time for the members.
		for pace := time.Tick(100 * time.Millisecond); stopping.Err() == nil; <-pace {
			// Write with the test's context and not with the context `stopping`. If a batch were
			// cancelled midway, the test would not know whether it had been stored.
			l.err = d.write(t.Context(), d.newest())
			if l.err != nil {
				return
			}
			select {
			case l.acknowledged <- struct{}{}:
			default:
			}
		}
	}()
	l.awaitProgress(t)
	disturb(l)
	l.awaitProgress(t)
	stop()
	<-l.ended
	harness.Check(t, l.err)
}

// awaitProgress waits until two more batches are acknowledged. One is not enough,
// because it may have been sent before the call.
func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	for range 2 {
		select {
		case <-l.acknowledged:
		case <-l.ended:
			t.Fatal(l.err)
		}
	}
}
