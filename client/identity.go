package client

import (
	"bytes"
	"context"
	"slices"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// AddAuth authenticates with another identity, on this connection and on every later one.
// For the scheme "digest", the secret is user:password.
func (c *Client) AddAuth(ctx context.Context, scheme string, secret []byte) error {
	return c.do(ctx, authCall(scheme, secret)).err
}

// AddAuthAsync is the asynchronous form of AddAuth.
func (c *Client) AddAuthAsync(ctx context.Context, scheme string, secret []byte, done func(error)) {
	c.start(ctx, authCall(scheme, secret), done != nil, func(k *call) { done(k.err) })
}

func authCall(scheme string, secret []byte) *call {
	k := newCall(wire.OpAuth, "")
	k.frame = append(k.frame, authBody(scheme, secret)...)
	return k
}

func (c *Client) keepAuth(body []byte) {
	if !slices.ContainsFunc(c.auths, func(kept []byte) bool { return bytes.Equal(kept, body) }) {
		c.auths = append(c.auths, body)
	}
}

// WhoAmI returns the connection's identities.
func (c *Client) WhoAmI(ctx context.Context) ([]Identity, error) {
	return c.do(ctx, newCall(wire.OpWhoAmI, "")).identities()
}

// WhoAmIAsync is the asynchronous form of WhoAmI.
func (c *Client) WhoAmIAsync(ctx context.Context, done func([]Identity, error)) {
	c.start(ctx, newCall(wire.OpWhoAmI, ""), done != nil, func(k *call) { done(k.identities()) })
}

func (k *call) identities() ([]Identity, error) {
	var list []Identity
	for range k.reply.Count(8) {
		list = append(list, Identity{string(k.reply.Buf()), string(k.reply.Buf())})
	}
	return list, k.outcome()
}
