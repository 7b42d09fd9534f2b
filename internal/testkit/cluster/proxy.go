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
	// dialBack is the election proxy for the opposite direction. It is nil if this proxy
	// is for a quorum port.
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
	// A TCP handshake needs both directions, so wait until neither is cut.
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
		_, _ = callee.Write(hello) // If the write fails, the loops that copy the traffic see the closed connection.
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

// dial connects to the target, and retries a quorum port for up to a second. Apache binds its
// quorum port only once it leads. A learner that dials too early retries after a refused
// connection, but not if its connection is accepted and then closed. The proxy has already
// accepted the learner's connection, so it has to retry in the learner's place.
func (p *proxy) dial() (net.Conn, error) {
	for deadline := time.Now().Add(time.Second); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.DialTimeout("tcp", p.target, patience)
		if err == nil || p.dialBack != nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}

// readHello reads the first message of an election connection, and returns it with addr in
// place of the sender's own address. It returns nil if the message is incomplete. Apache dials
// back to the address in this message, so with the original address it would bypass the
// proxies.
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
