package client

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// Membership returns the content of /zookeeper/config, ignoring any chroot: the ensemble's
// server lines and the version of that membership. The text is empty for a standalone
// server.
func (c *Client) Membership(ctx context.Context) (string, Stat, error) {
	return c.do(ctx, membershipCall()).text()
}

// MembershipAsync is the asynchronous form of Membership.
func (c *Client) MembershipAsync(ctx context.Context, done func(string, Stat, error)) {
	c.start(ctx, membershipCall(), done != nil, func(k *call) { done(k.text()) })
}

func membershipCall() *call {
	k := newCall(wire.OpGetData, "/zookeeper/config")
	k.frame = wire.AppendBool(wire.AppendString(k.frame, k.path), false)
	return k
}

func (k *call) text() (string, Stat, error) {
	data, stat, err := k.data()
	return string(data), stat, err
}

// A MembershipChange describes a reconfig. Set either Add and Remove, or Replace. Add and
// Replace hold server lines as zoo.cfg has them, such as "server.4=zk4:2888:3888;2181".
// Remove holds server ids.
type MembershipChange struct {
	Add     []string
	Remove  []int64
	Replace []string
}

// Reconfig changes the ensemble's membership, and returns the new membership. A membership's
// version is the Mzxid in the Stat that Membership returns. The parameter `version` must be
// the current version or AnyVersion.
func (c *Client) Reconfig(ctx context.Context, change MembershipChange, version int64) (string, Stat, error) {
	return c.do(ctx, change.call(version)).text()
}

// ReconfigAsync is the asynchronous form of Reconfig.
func (c *Client) ReconfigAsync(ctx context.Context, change MembershipChange, version int64, done func(string, Stat, error)) {
	c.start(ctx, change.call(version), done != nil, func(k *call) { done(k.text()) })
}

func (change MembershipChange) call(version int64) *call {
	k := newCall(wire.OpReconfig, "")
	if (len(change.Replace) > 0) == (len(change.Add)+len(change.Remove) > 0) {
		k.err = fmt.Errorf("%w: give either Add and Remove, or Replace", ErrBadArguments)
	}
	var leaving []string
	for _, id := range change.Remove {
		leaving = append(leaving, strconv.FormatInt(id, 10))
	}
	for _, list := range [][]string{change.Add, leaving, change.Replace} {
		k.frame = wire.AppendBuf(k.frame, append([]byte(nil), strings.Join(list, ",")...))
	}
	k.frame = wire.AppendLong(k.frame, version)
	return k
}
