package client

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/zooid/zooid/internal/auth/sasl"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A SASLMechanism logs in on a new connection. Package client/kerberos makes one.
//
// host is the server's host as the connect string spells it. The function `exchange` sends a token and
// returns the server's answer, and may be called only until the mechanism returns. The mechanism must
// return when ctx ends. An error of its own before then counts as ErrAuthFailed.
type SASLMechanism func(ctx context.Context, host string, exchange func(token []byte) ([]byte, error)) error

func digestMD5(login *Credentials) SASLMechanism {
	return func(_ context.Context, _ string, exchange func([]byte) ([]byte, error)) error {
		return sasl.Run(sasl.InitiateDigest(sasl.Clients, login.User, login.Password), exchange)
	}
}

// loginBySASL runs the mechanism of the Options on conn, if they have one.
func (c *Client) loginBySASL(ctx context.Context, conn *connection) error {
	mechanism := c.opts.SASLMechanism
	if c.opts.SASL != nil {
		mechanism = digestMD5(c.opts.SASL)
	}
	if mechanism == nil {
		return nil
	}
	host, _, _ := net.SplitHostPort(conn.server)
	var failed error // why an exchange with the server failed
	err := mechanism(ctx, host, func(token []byte) ([]byte, error) {
		if failed != nil {
			return nil, failed
		}
		r, err := conn.ask(1, wire.OpSASL, wire.AppendString(nil, string(token)))
		if errors.Is(err, ErrAuthRequired) {
			err = ErrAuthFailed
		}
		failed = err
		return r.Buf(), err
	})
	switch {
	// A broken connection is no refusal, whatever the mechanism makes of it.
	case failed != nil && !errors.Is(err, failed):
		return failed
	case failed == nil && err != nil && ctx.Err() == nil:
		return fmt.Errorf("%w: %w", ErrAuthFailed, err)
	}
	return err
}
