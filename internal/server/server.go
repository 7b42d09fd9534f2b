// Package server is the shell that runs a replica in the real world: listeners,
// goroutines, the clock, the disk, and the start and the end.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/server/admin"
	"github.com/zooid/zooid/internal/server/peer"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/version"
)

// ErrDataDir marks a failure to open or load the data directory.
var ErrDataDir = errors.New("cannot use the data directory")

// ErrCredentials marks a bad key store, JAAS file or keytab.
var ErrCredentials = errors.New("cannot load the credentials")

func (s *server) loadCredentials() (err error) {
	if s.encryption, err = loadEncryption(s.cfg, s.log); err == nil {
		s.network.Encryption = s.encryption.peers
		s.noteMembers(s.cfg.Membership(), s.cfg.Reconfig.Next)
		s.auth, s.network.Auth, err = loadAuth(s.cfg, func() []quorum.Member { return *s.members.Load() }, s.log)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrCredentials, err)
	}
	return nil
}

const (
	// stopLimit bounds the wait for the log at a stop. Nothing unwritten has been
	// acknowledged, so giving up loses nothing.
	stopLimit = 5 * time.Second
	// farewell bounds the wait for clients to take their last replies.
	farewell = 200 * time.Millisecond
)

type server struct {
	cfg     *config.Config
	host    Host
	log     *slog.Logger
	started time.Time
	refusals
	admission
	monitoring
	identity   identity
	encryption *encryption
	auth       conn.Auth

	// loop makes the replica's loop: whichever goroutine has input takes a turn
	// itself, so a request changes goroutine only to wait for a disk or a socket.
	loop    sync.Mutex
	replica *replica.Replica
	ended   bool
	woken   []*client
	shell   admin.Shell
	// turnBegan is 0 between turns.
	turnBegan atomic.Int64

	network peer.Network
	disk    *disk
	files   *patientFS
	failed  chan error
	// lines holds this server's newest line, until the ports have followed it.
	lines   chan quorum.Member
	members atomic.Pointer[[]quorum.Member]
	clients sync.WaitGroup
}

// A Host is what a server takes from the process that it runs in.
type Host struct {
	// Listen opens the ports for clients and peers, and Dial calls a peer.
	Listen func(network, address string) (net.Listener, error)
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	// Started is given the means to take turns of the loop. After the end they do nothing.
	Started func(turn func(func(*replica.Replica)))
	// FS holds the data directory.
	FS vfs.FS
	// LogLinesLost counts the lines that the log has dropped. It may be nil.
	LogLinesLost func() int64
}

// Run runs one server until ctx ends, which is no error, or its disk fails. It calls
// listening once the data is loaded and the ports answer, with or without a quorum.
func Run(ctx context.Context, cfg *config.Config, log *slog.Logger, logLinesLost func() int64, listening func()) error {
	return Host{
		Listen: net.Listen, Dial: new(net.Dialer).DialContext, FS: vfs.OS(), LogLinesLost: logLinesLost,
		Started: func(func(func(*replica.Replica))) { listening() },
	}.Run(ctx, cfg, log)
}

// Run is the package's Run, on this Host.
func (h Host) Run(ctx context.Context, cfg *config.Config, log *slog.Logger) error {
	s := &server{cfg: cfg, host: h, log: log, started: time.Now(), failed: make(chan error, 1), lines: make(chan quorum.Member, 1)}
	s.refusals.log = log
	s.network = peer.Network{Turn: s.turn, Connect: s.dialPeer, DialLimit: cfg.CnxTimeout, Refused: s.refused}
	if err := s.loadCredentials(); err != nil {
		return err
	}

	// The ports come before any file: Apache takes no lock, and may still be
	// running on this directory.
	ports, err := s.awaitPorts(ctx)
	if ports == nil {
		return err
	}
	defer ports.close()
	defer s.closeMonitoring()
	if err := s.bindHTTP(); err != nil {
		return err
	}
	loading := s.now()
	patience, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	s.files = &patientFS{FS: h.FS, ended: patience, log: log}
	s.disk = newDisk(s.turn, cfg.FsyncWarning, s.files.waits.Load, log)
	defer s.disk.stop()
	// A stop ends a wait for a descriptor at once during the load, and later only after the hand-over.
	opened := context.AfterFunc(ctx, giveUp)
	s.replica, err = replica.Open(cfg, replica.Env{
		FS: s.files, Disk: s.disk, Network: &s.network, Log: log, Limits: replica.DefaultLimits(), Pool: true,
		Reconfigured:   s.reconfigured,
		SaveMembership: s.saveMembership,
		Auth:           s.auth, Refused: s.refused, Fail: s.fail,
	})
	opened()
	if lacksDescriptor(err) {
		return fmt.Errorf("%w: %w", errNoDescriptor, err)
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrDataDir, err)
	}
	s.shell.Load.Add(s.now()-loading, 1)
	if err := s.openMonitor(); err != nil {
		return errors.Join(err, s.replica.Close())
	}
	s.turn(func() {
		loaded := s.replica.Status()
		log.Info("started", "version", version.Full, "id", cfg.ID, "clients", ports.describe(),
			"data", cfg.DataDir, "nodes", loaded.Tree.Nodes, "zxid", loaded.Zxid)
		s.replica.Start()
	})

	running, stop := context.WithCancel(context.Background())
	var tasks sync.WaitGroup
	tasks.Go(func() { s.tick(running) })
	tasks.Go(func() { s.excuseLongTurns(running) })
	s.accept(running, ports, &tasks)
	s.serveHTTP(running, &tasks)
	h.Started(func(f func(*replica.Replica)) { s.turn(func() { f(s.replica) }) })

	select {
	case err = <-s.failed:
	case <-ctx.Done():
		err = s.leave()
	}
	stop()
	giveUp()
	ports.close()
	tasks.Wait()
	return errors.Join(err, s.close())
}

func (s *server) now() time.Duration { return time.Since(s.started) }

// turn runs f as one turn of the replica's loop, unless the server has ended.
func (s *server) turn(f func()) {
	one, more := s.lockedTurn(f)
	if one != nil {
		one.writeWithoutWaiting()
	}
	writeAll(more)
}

// lockedTurn returns the clients whose writers it has claimed.
func (s *server) lockedTurn(f func()) (one *client, more []*client) {
	s.loop.Lock()
	defer s.loop.Unlock()
	if !s.ended {
		now := time.Now()
		s.turnBegan.Store(int64(now.Sub(s.started)))
		s.replica.Begin(now.Sub(s.started), now.UnixMilli())
		f()
		s.replica.Flush()
		s.turnBegan.Store(0)
	}
	if len(s.woken) == 1 {
		one, s.woken[0], s.woken = s.woken[0], nil, s.woken[:0]
	} else if len(s.woken) > 1 {
		more, s.woken = s.woken, nil
	}
	return one, more
}

func (s *server) tick(ctx context.Context) {
	ticker := time.NewTicker(s.replica.TickInterval())
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			s.turn(s.replica.Tick)
		case <-ctx.Done():
		}
	}
}

// excuseLongTurns tells the peers that this server is busy and not gone.
func (s *server) excuseLongTurns(ctx context.Context) {
	for every := s.cfg.SilenceLimit / 4; pace.Sleep(ctx, every); {
		began := time.Duration(s.turnBegan.Load())
		if took := s.now() - began; began != 0 && took > every && took < s.replica.BusyLimit() {
			s.network.SayBusy()
		}
	}
}

func (s *server) leave() error {
	left := make(chan struct{})
	s.turn(func() { s.replica.Stop(func() { close(left) }) })
	select {
	case <-left:
		s.log.Info("stopped")
	case err := <-s.failed:
		return err
	case <-time.After(stopLimit):
		s.log.Warn("stopped without waiting for the disk")
	}
	return nil
}

// close ends every goroutine that uses the replica, and then the replica.
func (s *server) close() error {
	cutOff := time.AfterFunc(farewell, s.closeClients)
	s.clients.Wait()
	cutOff.Stop()
	s.loop.Lock()
	s.replica.Abandon()
	s.ended = true
	s.loop.Unlock()
	s.network.Wait()
	if !s.disk.stop() {
		return nil // the tree and the files are still in use
	}
	return s.replica.Close()
}
