// Package embedded runs a durable ZooKeeper server, or one member of an ensemble, inside your
// program. It is the server that zooid serve runs, with the same data directory and protocols.
//
// The server is a guest in the process. It handles no signal, reads no setting from the environment
// or the command line, and changes no global setting. When it cannot go on, as after a failed
// fsync, it stops and reports why, and the process lives on. Several servers can run in one process.
//
// Unless told otherwise, a server listens only on the loopback interface, has no admin port, and
// purges its old logs and snapshots every hour. For tests, package zooidtest is more convenient.
//
// The package builds for Windows, but a server cannot keep its data there, so Start fails.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/server"
)

// Test for these errors with errors.Is.
var (
	// ErrConfig means that the Config is wrong, or a file that it names, such as a key store.
	ErrConfig = errors.New("bad configuration")
	// ErrDataDir means that the data directory is damaged, unreadable, or locked by another server.
	ErrDataDir = server.ErrDataDir
	// ErrStopped means that the server has stopped, because of Close or of a fatal error.
	ErrStopped = errors.New("the server has stopped")
)

const (
	// bindLimit is how long Start waits for a quorum or election port that is in use. An outgoing
	// connection can hold such a port for a moment.
	bindLimit    = 2 * time.Second
	pollInterval = 10 * time.Millisecond
)

// A Server is a server that has started. It is safe for concurrent use.
type Server struct {
	running *server.Running
	// unified is true if the plain client port also takes TLS.
	unified    bool
	maxRequest int
}

// Start starts a server, and returns once it has loaded its data and opened its ports. It does not
// wait for the other members; WaitReady does. The caller must call Close.
//
// ctx limits only the start, and not the life of the Server. Loading is not interrupted: if ctx ends
// meanwhile, Start closes the server afterwards. The error for a port that is in use matches
// syscall.EADDRINUSE.
func Start(ctx context.Context, cfg Config) (*Server, error) { return start(ctx, cfg, server.OS()) }

func start(ctx context.Context, cfg Config, host server.Host) (*Server, error) {
	log := cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	settings, err := cfg.load(log)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	host.BindLimit = bindLimit
	running, err := host.Start(ctx, settings, log)
	if errors.Is(err, server.ErrCredentials) {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	} else if err != nil {
		return nil, err
	}
	if cfg.ID != 0 {
		if err := settings.SaveID(); err != nil {
			return nil, errors.Join(fmt.Errorf("%w: %w", ErrDataDir, err), running.Stop())
		}
	}
	return &Server{running: running, unified: settings.TLS.ClientUnified, maxRequest: settings.MaxBuffer}, nil
}

// Ready returns nil if the server is ready for clients at this moment. Otherwise the error says why
// it is not: for example, it has no quorum, its disk is full, or it stays out of the ensemble because
// its data cannot be trusted. Once the server has stopped, the error matches ErrStopped and any
// fatal error. Ready suits a readiness probe.
func (s *Server) Ready() error {
	if err := s.stopped(); err != nil {
		return err
	}
	return s.running.Ready()
}

func (s *Server) stopped() error {
	select {
	case <-s.Done():
	default:
		return nil
	}
	if err := s.running.Stop(); err != nil {
		return fmt.Errorf("%w: %w", ErrStopped, err)
	}
	return ErrStopped
}

// WaitReady waits until Ready returns nil, or the server stops. If ctx ends first, the error matches
// that of ctx, and says why the server is not ready.
func (s *Server) WaitReady(ctx context.Context) error {
	for {
		err := s.Ready()
		if err == nil || errors.Is(err, ErrStopped) {
			return err
		}
		if !pace.Sleep(ctx, pollInterval) {
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// Addr returns the host:port at which programs on this machine reach the plain client port. For a
// server that has only a TLS port, it returns that port.
func (s *Server) Addr() string { return reachable(cmp.Or(s.running.ClientAddrs())) }

// reachable returns addr, with the loopback address in place of a wildcard.
func reachable(addr *net.TCPAddr) string {
	if addr.IP.IsUnspecified() {
		return net.JoinHostPort(loopback, fmt.Sprint(addr.Port))
	}
	return addr.String()
}

// Connect returns a client of this server, once that client has a session. ctx limits only the wait.
// If the session cannot be had, the error also says why the server is not ready. Close the client
// before the Server, so that its ephemeral nodes go at once.
//
// The client has no special rights: give it credentials in opts, as you would any other. With
// opts.TLS it uses the TLS port, and checks the certificate against that port's IP address unless
// ServerName is set. opts.MaxRequest defaults to the server's limit.
func (s *Server) Connect(ctx context.Context, opts client.Options) (*client.Client, error) {
	addr, secure := s.running.ClientAddrs()
	switch {
	case opts.TLS == nil && addr == nil:
		return nil, errors.New("this server takes only TLS clients; set Options.TLS")
	case opts.TLS != nil && secure != nil:
		addr = secure
	case opts.TLS != nil && !s.unified:
		return nil, errors.New("this server has no TLS port; set secureClientPort, or leave Options.TLS nil")
	}
	// The port of a stopped server may belong to another one by now.
	if err := s.stopped(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-s.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	opts.MaxRequest = cmp.Or(opts.MaxRequest, s.maxRequest)
	c, err := client.Connect(ctx, reachable(addr), opts)
	if err != nil {
		return nil, cmp.Or(s.stopped(), errors.Join(err, s.Ready()))
	}
	return c, nil
}

// Done returns a channel that is closed once the server has stopped, because of Close or of a fatal
// error. Close then returns that error.
func (s *Server) Done() <-chan struct{} { return s.running.Done() }

// Close stops the server, and frees its ports, its memory and its data directory. A leader first
// hands over to another member. Close returns the fatal error that stopped the server, if there was
// one, and may be called more than once.
//
// Close waits for the disk for about 10 s at most. If a write is stuck for longer, Close returns an
// error, and the directory stays locked until that write ends.
func (s *Server) Close() error { return s.running.Stop() }
