package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const (
	// steadyWrites is how many more writes a server must acknowledge to show that it has a
	// working leader.
	steadyWrites = 100
	// watchAfterRecovery is how long the clients keep writing once writes succeed again after
	// the leader's failure, so that a second stall is measured too.
	watchAfterRecovery = time.Second
	// redialPause is the wait between attempts to reconnect. It is far shorter than a real
	// client's, so that the result measures the server and not the client's backoff.
	redialPause = 5 * time.Millisecond
)

// failover returns a case in which a client on each follower writes continuously while the
// function `fail` kills, stops or pauses the leader. The result of a round is the longest time
// that either client waited between two acknowledgements.
func failover(d dataset, fail func(leader *cluster.Server) error) func(*trial) ([]measurement, error) {
	return func(t *trial) ([]measurement, error) {
		d := t.shrink(d)
		c, err := t.start(layout{voters: 3}, d)
		if err != nil {
			return nil, err
		}
		var pauses []float64
		var clients, disconnected float64
		for range t.runs {
			writers, err := failoverRound(c, fail)
			if err != nil {
				return nil, err
			}
			var longest time.Duration
			for _, w := range writers {
				fmt.Fprintf(t.log, "the client of %v waited %v; disconnected: %t\n", w.server, w.longest, w.disconnected)
				longest = max(longest, w.longest)
				clients++
				if w.disconnected {
					disconnected++
				}
			}
			pauses = append(pauses, longest.Seconds()*1000)
		}
		slices.Sort(pauses)
		return []measurement{
			{"pause, median round, ms", pauses[len(pauses)/2]},
			{"pause, worst round, ms", pauses[len(pauses)-1]},
			{"clients disconnected, %", 100 * disconnected / clients},
		}, d.await(c.Addrs())
	}
}

// failoverRound makes the leader fail once while clients write, and then restarts that
// server, so that the next round has a complete ensemble.
func failoverRound(c *cluster.Cluster, fail func(*cluster.Server) error) ([]*writer, error) {
	leader, err := c.AwaitLeader()
	if err != nil {
		return nil, err
	}
	var writers []*writer
	for _, s := range c.VotersBut(leader) {
		writers = append(writers, &writer{server: s})
	}
	if err := writeThrough(writers, func() error { return fail(leader) }); err != nil {
		return nil, err
	}
	leader.Kill()
	if err := leader.Start(); err != nil {
		return nil, err
	}
	_, err = c.AwaitLeader()
	return writers, err
}

// writeThrough runs the writers from before the failure until after the recovery.
func writeThrough(writers []*writer, fail func() error) error {
	ctx, stop := context.WithTimeout(context.Background(), 2*time.Minute)
	defer stop()
	errs := make([]error, len(writers))
	var wg sync.WaitGroup
	for i, w := range writers {
		wg.Go(func() {
			errs[i] = w.run(ctx)
			if errs[i] != nil {
				stop()
			}
		})
	}
	err := awaitSteady(ctx, writers)
	if err == nil {
		for _, w := range writers {
			w.measuring.Store(true)
		}
		err = fail()
	}
	if err == nil {
		err = awaitSteady(ctx, writers)
	}
	if err == nil {
		time.Sleep(watchAfterRecovery)
		// A writer records a stall only when its next write is acknowledged, so wait out any
		// stall that is in progress.
		err = awaitSteady(ctx, writers)
	}
	stop()
	wg.Wait()
	return errors.Join(append(errs, err)...)
}

func awaitSteady(ctx context.Context, writers []*writer) error {
	for _, w := range writers {
		for goal := w.acked.Load() + steadyWrites; w.acked.Load() < goal; time.Sleep(10 * time.Millisecond) {
			if ctx.Err() != nil {
				return fmt.Errorf("%v acknowledges no writes", w.server)
			}
		}
	}
	return nil
}

// A writer keeps one session on one server, with one write in flight.
type writer struct {
	server    *cluster.Server
	acked     atomic.Int64
	measuring atomic.Bool

	longest      time.Duration
	disconnected bool

	path    string
	lastAck time.Time
	version int32
	inDoubt int32 // writes since lastAck that a disconnect left unanswered
}

func (w *writer) run(ctx context.Context) error {
	conn, err := connect(w.server.Addr())
	if err != nil {
		return err
	}
	defer func() { conn.Close() }()
	// The znode is ephemeral, so each successful write also proves that the session has
	// survived the failure.
	created, err := succeed(conn, rawclient.Create("/writer-", nil, wire.EphemeralSequential))
	if err != nil {
		return err
	}
	w.path, w.lastAck = created[0].Path(), time.Now()
	for ctx.Err() == nil {
		err := w.write(conn)
		if rawclient.IsClosed(err) {
			w.disconnected = true
			w.inDoubt++
			conn, err = w.resume(ctx, conn)
		}
		if err != nil {
			return fmt.Errorf("the client of %v: %w", w.server, err)
		}
	}
	return nil
}

func (w *writer) write(conn *rawclient.Conn) error {
	replies, err := succeed(conn, rawclient.SetData(w.path, []byte("x"), rawclient.AnyVersion))
	if err != nil {
		return err
	}
	now, version := time.Now(), replies[0].Stat().Version
	if version <= w.version || version > w.version+1+w.inDoubt {
		return fmt.Errorf("a write was lost or repeated: version %d follows %d", version, w.version)
	}
	if w.measuring.Load() {
		w.longest = max(w.longest, now.Sub(w.lastAck))
	}
	w.lastAck, w.version, w.inDoubt = now, version, 0
	w.acked.Add(1)
	return nil
}

// resume reconnects to the writer's server and resumes the session. On an error it
// returns the old connection, so that the caller always has a connection to close.
func (w *writer) resume(ctx context.Context, old *rawclient.Conn) (*rawclient.Conn, error) {
	for ; ; time.Sleep(redialPause) {
		conn, err := rawclient.Dial(w.server.Addr(), old.Resumption())
		if err == nil {
			return conn, nil
		}
		if !rawclient.IsClosed(err) || ctx.Err() != nil {
			return old, err
		}
	}
}
