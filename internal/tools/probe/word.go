package probe

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
)

// ErrNotAllowed means that a word is not in a server's 4lw.commands.whitelist.
var ErrNotAllowed = errors.New("not in 4lw.commands.whitelist")

// Word sends a four-letter word to a server and returns the answer. ctx must have a
// deadline, because Word sets no timeout of its own.
func Word(ctx context.Context, addr, word string, secure *tls.Config) (string, error) {
	answer, _, err := exchange(ctx, addr, word, secure)
	return answer, err
}

// exchange sends a four-letter word, and returns the answer and the resolved address of the
// server that gave it.
func exchange(ctx context.Context, addr, word string, secure *tls.Config) (string, net.Addr, error) {
	var dialer interface {
		DialContext(ctx context.Context, network, addr string) (net.Conn, error)
	} = new(net.Dialer)
	if secure != nil {
		dialer = &tls.Dialer{Config: secure}
	}
	conn, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return "", nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, word); err != nil {
		return "", nil, err
	}
	answer, err := io.ReadAll(io.LimitReader(conn, maxAnswer+1))
	switch {
	case err != nil && ctx.Err() != nil:
		return "", nil, errors.New("no answer in time")
	case len(answer) > maxAnswer:
		return "", nil, fmt.Errorf("the answer is larger than %d MiB", maxAnswer>>20)
	case bytes.HasPrefix(answer, []byte(word+" is not executed")):
		return "", nil, ErrNotAllowed
	}
	return string(answer), conn.RemoteAddr(), err
}
