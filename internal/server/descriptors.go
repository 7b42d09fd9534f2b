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
	// The reserve is this many descriptors, and at most half of the process's limit.
	// Each member may need a few sockets, and files for its sync.
	reservedDescriptors = 128
	reservedPerMember   = 8

	retryOpen = 50 * time.Millisecond
)

// A share is how many quarters of the reserve one kind of caller must leave free.
// Clients are refused first and peers last, and the rest is for files and for
// this server's own calls.
type share uint64

const (
	leftByClients share = 4
	leftByHTTP    share = 3
	leftByPeers   share = 2
)

// checkDescriptor fails if conn has taken a descriptor that its kind must leave free.
//
// The system always gives out the lowest free number. So closing every caller
// above a mark keeps the numbers above it free, whatever else the process has open.
func (s *server) checkDescriptor(conn net.Conn, left share) error {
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

// A sparingListener closes the callers that would use up reserved descriptors.
type sparingListener struct {
	net.Listener
	server *server
	left   share
}

func (l sparingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if err = l.server.checkDescriptor(conn, l.left); err == nil {
			return conn, nil
		}
		caller, _ := netip.ParseAddrPort(conn.RemoteAddr().String()) // it is only for the log
		l.server.refused(caller, refusal.MaxCnxns, err.Error())
		conn.Close()
	}
}

var errNoDescriptor = errors.New("no file descriptor is free; raise ulimit -n, or the system's limit")

// A patientFS waits when no descriptor is free, which the reserve cannot prevent if
// the whole system has run out. An open that fails has changed nothing, so unlike
// a failed write or sync it is safe to repeat.
type patientFS struct {
	vfs.FS
	// ended makes it give up.
	ended context.Context
	log   *slog.Logger
	// waiting counts the calls that wait now, and waits all that ever did.
	waiting, waits atomic.Int64
}

func lacksDescriptor(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// retry runs call until it finds a descriptor.
func (p *patientFS) retry(call func() error) error {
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

func patiently[T any](p *patientFS, open func(string) (T, error), name string) (result T, err error) {
	err = p.retry(func() error {
		result, err = open(name)
		return err
	})
	return result, err
}

func (p *patientFS) Open(name string) (vfs.File, error)   { return patiently(p, p.FS.Open, name) }
func (p *patientFS) Create(name string) (vfs.File, error) { return patiently(p, p.FS.Create, name) }
func (p *patientFS) List(dir string) ([]string, error)    { return patiently(p, p.FS.List, dir) }

func (p *patientFS) OpenWrite(name string) (vfs.File, error) {
	return patiently(p, p.FS.OpenWrite, name)
}

func (p *patientFS) SyncDir(dir string) error {
	return p.retry(func() error { return p.FS.SyncDir(dir) })
}
