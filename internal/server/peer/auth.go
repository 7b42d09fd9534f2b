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

// authMagic begins each message of the exchange. A status and a token follow.
const authMagic = "\x5f\x24\x35\x01\x35\x01\xed\xcc"

const (
	inProgress int32 = 0
	succeeded  int32 = 1
	failed     int32 = -1
)

const (
	// maxHelloText is Apache's limit on the addresses in an election hello.
	maxHelloText = 2048
	// optionalWait is how long a caller that need not authenticate has to begin.
	// After its election hello it may have nothing to say. A slower one calls again.
	optionalWait = 250 * time.Millisecond
)

// ErrRefused means that a server did not take this one's credentials.
var ErrRefused = errors.New("it refused this server's credentials; its log has the cause")

var errNoHello = errors.New("no election hello")

// Auth is how servers prove who they are to each other. The zero Auth asks for no proof.
type Auth struct {
	// Initiate begins the exchange with the server at host. If it is nil, this server offers no proof.
	Initiate func(host string) sasl.Exchange
	// Failed is told of each such exchange that fails.
	Failed func(host string, err error)

	// Accept begins the exchange with a caller. If it is nil, this server takes no proof.
	Accept func() sasl.Acceptor
	// Authorize, unless nil, has the last word on a caller that has proved its name.
	Authorize func(user string) error
	// Required turns away callers that offer no proof.
	Required bool
}

// introduce sends the greeting, which may be nil, to the server at host.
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

// admit returns a connection that yields all that the caller has sent for Zab.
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
		return &resumed{conn, hello}, a.verify(conn)
	case a.Required:
		return nil, errors.New("it did not authenticate, which quorum.auth.serverRequireSasl demands; " +
			"set quorum.auth.learnerRequireSasl=true there")
	case err == nil, errors.Is(err, io.EOF), errors.Is(err, os.ErrDeadlineExceeded):
		return &resumed{conn, append(hello, next...)}, nil
	}
	return nil, err
}

// readHello reads what precedes authentication on the election port: a bare id,
// or a negative version, an id and a text.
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

// peek reads as many bytes as authMagic has, or those that come.
func peek(conn net.Conn, mayBeSilent bool) ([]byte, error) {
	if mayBeSilent {
		// These fail only on a closed connection, and then so does the read.
		_ = conn.SetReadDeadline(time.Now().Add(optionalWait))
		defer func() { _ = conn.SetReadDeadline(time.Time{}) }()
	}
	next := make([]byte, len(authMagic))
	n, err := io.ReadFull(conn, next)
	return next[:n], err
}

// verify runs the exchange with a caller whose first magic has been read.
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
			_ = sendToken(conn, failed, []byte{}) // The connection closes either way.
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

// receiveToken reads not a byte past its message, and allocates only as the token arrives.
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

// A resumed connection gives back what was read ahead.
type resumed struct {
	net.Conn
	ahead []byte
}

func (r *resumed) Read(p []byte) (int, error) {
	if len(r.ahead) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.ahead)
	r.ahead = r.ahead[n:]
	return n, nil
}
