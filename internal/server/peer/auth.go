package peer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/zooid/zooid/internal/auth/sasl"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// authMagic starts each message of the SASL exchange between servers. A status and a SASL token
// follow it.
const authMagic = "\x5f\x24\x35\x01\x35\x01\xed\xcc"

// These are the values of the status in a SASL message between servers.
const (
	inProgress int32 = 0
	succeeded  int32 = 1
	failed     int32 = -1
)

const (
	// maxHelloText is Apache's limit on the length of the address text in the first message (the
	// hello) on an election connection.
	maxHelloText = 2048
	// optionalWait is how long the election port waits for a peer to start SASL when
	// authentication is optional. A peer that does not authenticate may send nothing after its
	// hello, so the wait must end. A peer that starts SASL too late fails, and connects again.
	optionalWait = 250 * time.Millisecond
)

// ErrRefused means that a peer rejected this server's credentials.
var ErrRefused = errors.New("it refused this server's credentials; its log has the cause")

var errNoHello = errors.New("no election hello")

// Auth configures SASL authentication between servers. With the zero Auth there is none.
type Auth struct {
	// Initiate starts the exchange with the peer at host, which this server has dialled. If
	// Initiate is nil, this server does not authenticate itself.
	Initiate func(host string) sasl.Exchange
	// Failed is called when an exchange that Initiate started has failed.
	Failed func(host string, err error)

	// Accept starts the exchange with a peer that has connected to this server. If Accept is
	// nil, this server does not authenticate its peers.
	Accept func() sasl.Acceptor
	// Authorize, if not nil, is given the name of a peer that has authenticated, and may still reject it.
	Authorize func(user string) error
	// Required makes this server reject peers that do not authenticate.
	Required bool
}

// introduce sends the bytes in `greeting`, which may be nil, to the peer at the given host. It
// then authenticates to that peer if a.Initiate is set.
func (a Auth) introduce(conn net.Conn, host string, greeting []byte) error {
	if _, err := conn.Write(greeting); err != nil || a.Initiate == nil {
		return err
	}
	err := prove(conn, a.Initiate(host))
	if err != nil && !errors.Is(err, net.ErrClosed) {
		a.Failed(host, err)
	}
	return err
}

// prove runs the initiating side of the SASL exchange.
func prove(conn net.Conn, exchange sasl.Exchange) error {
	status := inProgress
	var in []byte
	for {
		out, done, err := exchange.Step(in)
		if err != nil {
			return err
		}
		if status == succeeded {
			if !done {
				return errors.New("it ended the SASL exchange before it had proved itself")
			}
			return nil
		}
		if err := sendToken(conn, inProgress, out); err != nil {
			return err
		}
		if status, in, err = receiveToken(conn); err != nil {
			return fmt.Errorf("it left the SASL exchange, as a server does that is stopping or lacks quorum.auth.enableSasl: %w", err)
		}
		if status != inProgress && status != succeeded {
			return ErrRefused
		}
		if done && status == succeeded {
			return nil
		}
	}
}

// admit authenticates a peer that has connected to the given port, if the settings call for
// that. It may have to read some of Zab's bytes to do so, such as the election hello. The
// returned connection yields those bytes again before any others.
func (a Auth) admit(conn net.Conn, port zab.Port) (net.Conn, error) {
	if a.Accept == nil {
		return conn, nil
	}
	var hello []byte
	if port == zab.ElectionPort {
		var err error
		if hello, err = readHello(conn); err != nil {
			return nil, fmt.Errorf("%w: %w", errNoHello, err)
		}
	}
	next, err := peek(conn, !a.Required && port == zab.ElectionPort)
	switch {
	case string(next) == authMagic:
		return &prefixedConn{conn, hello}, a.verify(conn)
	case a.Required:
		return nil, errors.New("it did not authenticate, which quorum.auth.serverRequireSasl demands; " +
			"set quorum.auth.learnerRequireSasl=true there")
	case err == nil, errors.Is(err, io.EOF), errors.Is(err, os.ErrDeadlineExceeded):
		return &prefixedConn{conn, append(hello, next...)}, nil
	}
	return nil, err
}

// readHello reads the hello, which is the message that precedes authentication on the election
// port. A hello is either a bare server id, or a negative protocol version followed by a server
// id and an address text.
func readHello(conn net.Conn) ([]byte, error) {
	hello := make([]byte, 20)
	if _, err := io.ReadFull(conn, hello[:8]); err != nil || int8(hello[0]) >= 0 {
		return hello[:8], err
	}
	if _, err := io.ReadFull(conn, hello[8:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(hello[16:])
	if size > maxHelloText {
		return nil, fmt.Errorf("its address has %d bytes, and the limit is %d", size, maxHelloText)
	}
	hello = append(hello, make([]byte, size)...)
	_, err := io.ReadFull(conn, hello[20:])
	return hello, err
}

// peek reads len(authMagic) bytes, or as many as arrive before an error. If mayBeSilent is true,
// it waits for at most optionalWait.
func peek(conn net.Conn, mayBeSilent bool) ([]byte, error) {
	if mayBeSilent {
		// Setting a deadline fails only on a closed connection, and the read reports that.
		_ = conn.SetReadDeadline(time.Now().Add(optionalWait))
		defer func() { _ = conn.SetReadDeadline(time.Time{}) }()
	}
	next := make([]byte, len(authMagic))
	n, err := io.ReadFull(conn, next)
	return next[:n], err
}

// verify runs the accepting side of the SASL exchange. The authMagic of the peer's first message
// has already been read from conn.
func (a Auth) verify(conn net.Conn) error {
	exchange := a.Accept()
	input := io.MultiReader(bytes.NewReader([]byte(authMagic)), conn)
	for {
		_, in, err := receiveToken(input)
		if err != nil {
			return fmt.Errorf("it left the SASL exchange: %w", err)
		}
		out, done, err := exchange.Step(in)
		if done && a.Authorize != nil {
			err = a.Authorize(exchange.User())
		}
		if err != nil {
			// Ignore a failure to send this, because the connection is about to be closed.
			_ = sendToken(conn, failed, []byte{})
			return fmt.Errorf("SASL failed: %w", err)
		}
		if done {
			return sendToken(conn, succeeded, out)
		}
		if err := sendToken(conn, inProgress, out); err != nil {
			return err
		}
	}
}

func sendToken(w io.Writer, status int32, token []byte) error {
	_, err := w.Write(wire.AppendBuf(wire.AppendInt([]byte(authMagic), status), token))
	return err
}

// receiveToken reads one SASL message. It reads nothing past that message, since Zab's packets
// may follow. It allocates memory only as the token arrives, whatever size the header claims.
func receiveToken(r io.Reader) (status int32, token []byte, err error) {
	var header [16]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	fields := wire.NewReader(header[len(authMagic):])
	status, size := fields.Int(), int(fields.Int())
	if string(header[:len(authMagic)]) != authMagic || size > sasl.MaxToken {
		return 0, nil, errors.New("its message is no SASL token of 64 KiB or less")
	}
	if token, err = io.ReadAll(io.LimitReader(r, int64(size))); err == nil && len(token) < size {
		err = io.ErrUnexpectedEOF
	}
	return status, token, err
}

// A prefixedConn first returns the bytes in its field `ahead`, which were read earlier. After
// that it reads from Conn.
type prefixedConn struct {
	net.Conn
	ahead []byte
}

func (r *prefixedConn) Read(p []byte) (int, error) {
	if len(r.ahead) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.ahead)
	r.ahead = r.ahead[n:]
	return n, nil
}
