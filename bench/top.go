package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/tools/remote"
)

// topCost measures how much throughput is lost while zooid top takes a sample by path, its most
// costly view. The loss is smaller than a machine's drift, so short runs with and without a sample
// alternate, and the result is the median over those pairs.
func topCost(t *trial) (measurements []measurement, err error) {
	d, length, pairs := t.shrink(classic()), t.duration/8, 8*t.runs
	c, err := t.start(layout{voters: 3, admin: true, settings: map[string]string{"zooid.openAdmin": "true"}}, d)
	if err != nil {
		return nil, err
	}
	admin, err := remote.At(c.Servers[0].SpareAddr(0), nil)
	if err != nil {
		return nil, err
	}
	ensemble, err := remote.Discover(t.ctx, []remote.Admin{admin})
	if err != nil {
		return nil, err
	}
	rate := func(s shape, sampling bool) (float64, error) {
		ctx, cancel := context.WithCancel(t.ctx)
		sampled := make(chan error, 1)
		go func() {
			var err error
			if sampling {
				_, err = ensemble.Top(ctx, "path", 0, time.Minute)
			}
			sampled <- err
		}()
		result, err := t.load(c.Addrs(), d, s, length/4, length)
		cancel()
		if ended := <-sampled; sampling && !errors.Is(ended, context.Canceled) {
			err = errors.Join(err, errors.New("the sample ended before the load"), ended)
		}
		return result.perSecond, err
	}
	for _, l := range []struct {
		name string
		shape
	}{{"all reads", pipelined(100)}, {"90% reads", pipelined(90)}, {"120 blocking clients", shape{90, 120, 1}}} {
		var losses []float64
		for pair := range pairs {
			rates := map[bool]float64{}
			for _, sampling := range []bool{pair%2 == 0, pair%2 != 0} {
				if rates[sampling], err = rate(l.shape, sampling); err != nil {
					return nil, err
				}
			}
			losses = append(losses, 100*(1-rates[true]/rates[false]))
		}
		slices.Sort(losses)
		measurements = append(measurements, measurement{l.name + ", throughput lost, %", losses[pairs/2]},
			measurement{l.name + ", the same, lower quartile", losses[pairs/4]}, measurement{l.name + ", the same, upper quartile", losses[pairs*3/4]})
	}
	return measurements, nil
}
