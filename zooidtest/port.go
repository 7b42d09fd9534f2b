package zooidtest

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A port stays bound while its server is stopped, so no other process can take it.
type port struct {
	socket    net.Listener
	accepting sync.WaitGroup
	current   atomic.Pointer[portListener]
}

// A portListener is the net.Listener that a server gets for one run. Closing it leaves the
// port bound.
type portListener struct {
	port  *port
	conns chan net.Conn
	ended chan struct{}
	end   sync.Once
}

// anyPort lets the system choose a free port on the loopback interface.
const anyPort = "127.0.0.1:0"

func openPort(address string) (*port, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	p := &port{socket: socket}
	p.listen().Close()
	p.accepting.Go(p.accept)
	return p, nil
}

func (p *port) addr() string { return p.socket.Addr().String() }
func (p *port) number() int  { return p.socket.Addr().(*net.TCPAddr).Port }

func (p *port) accept() {
	for {
		conn, err := p.socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			// Pause, because the process may have run out of file descriptors.
			time.Sleep(10 * time.Millisecond)
			continue
		}
		l := p.current.Load()
		select {
		case l.conns <- conn:
		case <-l.ended:
			conn.Close()
		}
	}
}

func (p *port) listen() net.Listener {
	l := &portListener{port: p, conns: make(chan net.Conn), ended: make(chan struct{})}
	p.current.Store(l)
	return l
}

func (p *port) listening() bool {
	select {
	case <-p.current.Load().ended:
		return false
	default:
		return true
	}
}

func (p *port) close() {
	p.socket.Close()
	p.accepting.Wait()
}

func (l *portListener) Addr() net.Addr { return l.port.socket.Addr() }

func (l *portListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ended:
		return nil, net.ErrClosed
	}
}

func (l *portListener) Close() error {
	l.end.Do(func() { close(l.ended) })
	return nil
}
