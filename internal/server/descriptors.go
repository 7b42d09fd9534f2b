package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/storage/vfs"
)

const (
	// The server reserves reservedDescriptors file descriptors, plus reservedPerMember for each
	// member of the ensemble. The server may need a few sockets for each member, and a few files
	// while it brings that member up to date. The reserve is never more than half of the process's
	// limit.
	reservedDescriptors = 128
	reservedPerMember   = 8

	// retryOpen is the pause before an open that found no free descriptor is tried again.
	retryOpen = 50 * time.Millisecond
)

// A reserveQuarters says how much of the descriptor reserve one kind of incoming connection must
// leave free, in quarters. The reserve is the last few file descriptors below the process's limit.
// As descriptors run out, clients are refused first, then HTTP requests, and peers last. The last
// half of the reserve is kept for files and outgoing connections.
type reserveQuarters uint64

const (
	leftByClients reserveQuarters = 4
	leftByHTTP    reserveQuarters = 3
	leftByPeers   reserveQuarters = 2
)

// checkDescriptor returns an error if conn's file descriptor is one of the highest-numbered ones,
// which the server reserves for more important uses. The parameter `left` says how many quarters of
// that reserve conn must leave free.
//
// The kernel always allocates the lowest free descriptor number. So closing every connection
// whose number is above a threshold keeps those numbers free, with no need to count what else
// the process has open.
func (s *server) checkDescriptor(conn net.Conn, left reserveQuarters) error {
	fd, known := descriptorOf(conn)
	limit, limited := vfs.DescriptorLimit()
	if !known || !limited {
		return nil
	}
	most := uint64(min(limit, math.MaxInt32))
	reserve := min(most/2, reservedDescriptors+reservedPerMember*uint64(len(*s.members.Load())))
	if kept := reserve * uint64(left) / 4; fd >= most-kept {
		return fmt.Errorf("the last %d of %d file descriptors are reserved; look for leaked connections, or raise ulimit -n", kept, most)
	}
	return nil
}

func descriptorOf(conn net.Conn) (fd uint64, known bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return 0, false
	}
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(number uintptr) { fd = uint64(number) })
	}
	return fd, err == nil
}

// A reservingListener closes each new connection that would use up a reserved file descriptor.
type reservingListener struct {
	net.Listener
	server *server
	left   reserveQuarters
}

func (l reservingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if err = l.server.checkDescriptor(conn, l.left); err == nil {
			return conn, nil
		}
		// The address is only logged, so a parse error does not matter.
		caller, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
		l.server.refused(caller, refusal.MaxCnxns, err.Error())
		conn.Close()
	}
}

var errNoDescriptor = errors.New("no file descriptor is free; raise ulimit -n, or the system's limit")

// A retryingFS waits and tries again when an open fails because no file descriptor is free. The
// server keeps some descriptors free for files, but that does not help if the whole system has run
// out. A failed open has changed nothing, so unlike a failed write or fsync it is safe to repeat.
type retryingFS struct {
	vfs.FS
	// ended is a context whose cancellation stops the retries.
	ended context.Context
	log   *slog.Logger
	// waiting counts the calls that are waiting for a descriptor at this moment.
	waiting atomic.Int64
	// waits counts all the calls that have ever had to wait.
	waits atomic.Int64
}

func lacksDescriptor(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// retry repeats the function `call` for as long as that function fails for lack of a descriptor,
// or until p.ended is cancelled.
func (p *retryingFS) retry(call func() error) error {
	err := call()
	if !lacksDescriptor(err) {
		return err
	}
	p.waits.Add(1)
	if p.waiting.Add(1) == 1 {
		p.log.Error("waiting to open a file: "+errNoDescriptor.Error(), "error", err)
	}
	defer p.waiting.Add(-1)
	for lacksDescriptor(err) && pace.Sleep(p.ended, retryOpen) {
		err = call()
	}
	return err
}

func openWithRetry[T any](p *retryingFS, open func(string) (T, error), name string) (result T, err error) {
	err = p.retry(func() error {
		result, err = open(name)
		return err
	})
	return result, err
}

func (p *retryingFS) Open(name string) (vfs.File, error) { return openWithRetry(p, p.FS.Open, name) }
func (p *retryingFS) Create(name string) (vfs.File, error) {
	return openWithRetry(p, p.FS.Create, name)
}
func (p *retryingFS) List(dir string) ([]string, error) { return openWithRetry(p, p.FS.List, dir) }

func (p *retryingFS) OpenWrite(name string) (vfs.File, error) {
	return openWithRetry(p, p.FS.OpenWrite, name)
}

func (p *retryingFS) SyncDir(dir string) error {
	return p.retry(func() error { return p.FS.SyncDir(dir) })
}
