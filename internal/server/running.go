package server

import (
	"context"
	"errors"
	"log/slog"
	"net"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
)

var errDiskStuck = errors.New("the disk has not finished a write, and the data directory stays locked until it does")

// A Running is a server that runs in the background of another program.
type Running struct {
	server *server
	cancel context.CancelFunc
	done   chan struct{}
	// err is why the server ended. It may be read once the channel `done` is closed.
	err error
}

// Start starts a server, and returns once its data is loaded and its ports accept connections,
// whether or not there is a quorum yet. ctx limits only the start.
func (h Host) Start(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Running, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	life, cancel := context.WithCancel(context.Background())
	r := &Running{server: h.newServer(cfg), cancel: cancel, done: make(chan struct{})}
	listening := make(chan struct{})
	go func() {
		defer close(r.done)
		defer cancel()
		r.err = r.server.run(life, log, func() { close(listening) })
		if r.server.diskStuck {
			r.err = errors.Join(r.err, errDiskStuck)
		}
	}()
	select {
	case <-listening:
		return r, nil
	case <-r.done:
		return nil, r.err
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), r.Stop())
	}
}

// Stop stops the server, unless it has ended, and waits for it. It returns the error that ended
// the server, if any.
func (r *Running) Stop() error {
	r.cancel()
	<-r.done
	return r.err
}

// Done returns a channel that is closed once the server has ended.
func (r *Running) Done() <-chan struct{} { return r.done }

// Turn runs f in the replica's event loop. It does nothing after the server has ended.
func (r *Running) Turn(f func(*replica.Replica)) { r.server.turn(func() { f(r.server.replica) }) }

// Ready returns nil if the server is ready for clients, and otherwise the reason why it is not.
func (r *Running) Ready() error { return r.server.monitor.CheckReady() }

// ClientAddrs returns the addresses of the plain client port and of secureClientPort. Each is nil
// if the server has no such port.
func (r *Running) ClientAddrs() (plain, secure *net.TCPAddr) {
	return r.server.clientAddrs[forClients].Load(), r.server.clientAddrs[forSecureClients].Load()
}
