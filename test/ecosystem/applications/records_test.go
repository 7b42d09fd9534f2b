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

// create adds a dataset. Each try has a new name, because one that failed may have taken its own.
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

// wantAllRecords demands every acknowledged record of every dataset, and no other.
// A read may fail and be repeated, but the first one that is answered counts.
func (d *deployment) wantAllRecords(t *testing.T) {
	t.Helper()
	for _, set := range d.datasets {
		// A log holds a batch twice if its first try failed late.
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

// A load writes one batch after another.
type load struct {
	// acknowledged tells of a batch, if anyone waits for one.
	acknowledged chan struct{}
	ended        chan struct{}
	err          error // It is set before ended is closed.
}

// underLoad writes to the newest dataset from before a disturbance until after it.
func (d *deployment) underLoad(t *testing.T, disturb func(*load)) {
	t.Helper()
	l := &load{acknowledged: make(chan struct{}), ended: make(chan struct{})}
	stopping, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		defer close(l.ended)
		// The pace leaves the processors to the members.
		for pace := time.Tick(100 * time.Millisecond); stopping.Err() == nil; <-pace {
			// A stop does not cut a batch short, or it would be unknown whether it was written.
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

// awaitProgress waits for two batches, because the first may have been on its way already.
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
