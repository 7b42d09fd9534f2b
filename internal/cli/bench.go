package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/load"
)

// A benchReport is the result that zooid bench prints. LatencyMs maps each percentile to its
// latency in milliseconds.
type benchReport struct {
	Requests    int64              `json:"requests"`
	Seconds     float64            `json:"seconds"`
	PerSecond   float64            `json:"perSecond"`
	Interrupted int64              `json:"interrupted"`
	LatencyMs   map[string]float64 `json:"latencyMs"`
}

type benchmark struct {
	load.Load
	conn             *connection
	clients          int
	warmup, duration time.Duration
}

func benchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure the throughput and latency of any ZooKeeper-compatible ensemble",
		Long: `Measure the throughput and latency of any ZooKeeper-compatible ensemble, under
a node /zooid-bench-N that is removed afterwards.

Without --rate, each client sends as soon as it has room. With it, latency counts
from when a request was due, so a stall shows in every request that it holds up.`,
		Example: "  zooid bench --reads 90\n  zooid bench --rate 5000 --duration 1m",
		Args:    cobra.NoArgs,
	}
	b, flags := &benchmark{conn: connectionFlags(cmd)}, cmd.Flags()
	flags.IntVar(&b.clients, "clients", 8, "sessions, spread over the servers")
	flags.IntVar(&b.InFlight, "in-flight", 100, "the most requests that each has unanswered")
	flags.IntVar(&b.ReadPercent, "reads", 90, "the `percent` of requests that are reads")
	flags.IntVar(&b.Rate, "rate", 0, "requests a second in all; 0 is as many as possible")
	flags.IntVar(&b.Nodes, "nodes", 1000, "the nodes to read and write")
	flags.IntVar(&b.Size, "size", 1024, "the `bytes` in each")
	flags.DurationVar(&b.warmup, "warmup", 2*time.Second, "load before measuring")
	flags.DurationVar(&b.duration, "duration", 10*time.Second, "load that is measured")
	asJSON := flags.Bool("json", false, "print one JSON object")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := b.check(); err != nil {
			return exitError{exitConfig, err}
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		// Open the session with a context that a signal does not cancel, so that the
		// benchmark's nodes can still be deleted after Ctrl-C.
		return b.conn.session(cmd.Context(), func(uninterrupted context.Context, c *client.Client) error {
			result, err := b.run(ctx, uninterrupted, c)
			if err != nil {
				return err
			}
			return printBench(newOutput(*asJSON), result)
		})
	}
	return cmd
}

func (b *benchmark) check() error {
	switch {
	case b.clients < 1 || b.clients > 10_000 || b.InFlight < 1 || b.InFlight > 10_000:
		return errors.New("--clients and --in-flight must be from 1 to 10000")
	case b.Nodes < 1 || b.Nodes > 10_000_000:
		return errors.New("--nodes must be from 1 to 10000000")
	case b.Size < 0 || b.Size > b.conn.maxRequest:
		return errors.New("--size must be from 0 to --max-request")
	case b.ReadPercent < 0 || b.ReadPercent > 100:
		return errors.New("--reads must be from 0 to 100")
	case b.Rate < 0 || b.warmup < 0 || b.duration <= 0:
		return errors.New("--duration must be positive, and --rate and --warmup not negative")
	}
	return nil
}

func (b *benchmark) run(ctx, uninterrupted context.Context, owner *client.Client) (_ load.Result, err error) {
	if b.Root, _, err = owner.Create(uninterrupted, "/zooid-bench-", nil, client.Sequential()); err != nil {
		return load.Result{}, err
	}
	defer func() {
		if failed := b.Remove(uninterrupted, owner); failed != nil {
			err = errors.Join(err, fmt.Errorf("remove %s with zooid rm -r: %w", b.Root, failed))
		}
	}()
	if err := b.Populate(ctx, owner); err != nil {
		return load.Result{}, err
	}
	clients := make([]*client.Client, b.clients)
	for i := range clients {
		if clients[i], err = b.conn.open(ctx, b.conn.server); err != nil {
			return load.Result{}, err
		}
		defer clients[i].Close()
		if err := clients[i].Sync(ctx); err != nil {
			return load.Result{}, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, b.warmup+b.duration)
	defer cancel()
	result, err := b.Run(ctx, clients, b.warmup)
	if err == nil && result.Latency.TotalCount() == 0 {
		err = errors.New("no request was answered after the warm-up")
	}
	return result, err
}

func printBench(out *output, result load.Result) error {
	r := benchReport{Requests: result.Latency.TotalCount(), Seconds: result.Took.Seconds(), Interrupted: result.Interrupted, LatencyMs: map[string]float64{}}
	r.PerSecond = float64(r.Requests) / r.Seconds
	lines := []string{fmt.Sprintf("%.0f requests/s: %d in %.1f s, and %d interrupted", r.PerSecond, r.Requests, r.Seconds, r.Interrupted), "", "PERCENTILE  LATENCY, ms"}
	for _, percentile := range []float64{50, 75, 90, 99, 99.9, 100} {
		ms := float64(result.Latency.ValueAtQuantile(percentile)) / 1000
		r.LatencyMs[fmt.Sprint(percentile)] = ms
		lines = append(lines, fmt.Sprintf("%10v  %11.3f", percentile, ms))
	}
	return errors.Join(out.print(r, lines...), out.buffer.Flush())
}
