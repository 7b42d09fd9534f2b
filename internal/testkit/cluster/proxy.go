package cluster

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// A proxy carries the connections that one server makes to one port of another.
type proxy struct {
	listener  net.Listener
	target    string
	out, back *route
	// dialBack, on an election port, is the proxy for the opposite direction.
	dialBack *proxy
}

func (p *proxy) port() int { return p.listener.Addr().(*net.TCPAddr).Port }

func (p *proxy) serve(running *sync.WaitGroup) {
	for {
		caller, err := p.listener.Accept()
		if err != nil {
			return
		}
		running.Go(func() { p.carry(caller) })
	}
}

func (p *proxy) carry(caller net.Conn) {
	defer p.back.track(caller)()
	// TCP's handshake needs both directions.
	p.out.awaitOpen()
	p.back.awaitOpen()
	callee, err := p.dial()
	if err != nil {
		return
	}
	defer p.out.track(callee)()
	var answers sync.WaitGroup
	answers.Go(func() { p.back.pump(caller, p.tapped(p.back, callee)) })
	if p.dialBack != nil {
		hello := readHello(caller, p.dialBack.listener.Addr().String())
		p.out.awaitOpen()
		_, _ = callee.Write(hello) // The pumps notice a failure.
	}
	p.out.pump(callee, p.tapped(p.out, caller))
	answers.Wait()
}

func (p *proxy) tapped(r *route, sender net.Conn) io.Reader {
	if p.dialBack != nil {
		return sender
	}
	return r.tap.Load().watch(sender)
}

// dial tries a quorum port for a second. Apache binds that only once it leads, and
// a learner that comes too early tries again after a refusal, but not after the
// close that is all a proxy can give it.
func (p *proxy) dial() (net.Conn, error) {
	for deadline := time.Now().Add(time.Second); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.DialTimeout("tcp", p.target, patience)
		if err == nil || p.dialBack != nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}

// readHello returns an election hello with addr in place of the sender's own
// address, or nothing if it breaks off. Apache dials back to that address, and
// would otherwise get around the proxies.
func readHello(r io.Reader, addr string) []byte {
	const versionAndID = 16
	head := make([]byte, versionAndID+4)
	if _, err := io.ReadFull(r, head); err != nil {
		return nil
	}
	if _, err := io.CopyN(io.Discard, r, int64(binary.BigEndian.Uint32(head[versionAndID:]))); err != nil {
		return nil
	}
	return wire.AppendString(head[:versionAndID], addr)
}

func newProxy(targetPort int, out, back *route) (*proxy, error) {
	listener, err := listen(0)
	if err != nil {
		return nil, err
	}
	return &proxy{listener: listener, target: fmt.Sprintf("%s:%d", loopback, targetPort), out: out, back: back}, nil
}
