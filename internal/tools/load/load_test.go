package load

import (
	"context"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/zooidtest"
)

func TestAFixedRateCountsAStallInEveryRequestThatItHoldsUp(t *testing.T) {
	e := zooidtest.NewServer(t)
	c := e.Client(t)
	l := &Load{Root: "/l", Nodes: 10, Size: 5, InFlight: 1, Rate: 1000}
	if _, _, err := c.Create(t.Context(), l.Root, nil); err != nil {
		t.Fatal(err)
	}
	if err := l.Populate(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	// Callbacks run in order, so blocking this callback delays every later reply.
	stall, endStall := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer endStall()
	c.SyncAsync(t.Context(), func(error) { <-stall.Done() })
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		for tick := time.Tick(time.Millisecond); l.Answered.Load() < 100 && ctx.Err() == nil; {
			<-tick
		}
		stop()
	}()
	result, err := l.Run(ctx, []*client.Client{c}, 0)
	if err != nil {
		t.Fatal(err)
	}
	var slow int64
	for _, bar := range result.Latency.Distribution() {
		if bar.From > 20_000 {
			slow += bar.Count
		}
	}
	if slow < 50 {
		t.Errorf("only %d requests show the stall", slow)
	}

	if err := l.Remove(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	if left, _, err := c.Exists(t.Context(), l.Root); left || err != nil {
		t.Errorf("the root is left: %v, %v", left, err)
	}
}
