package recipes

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/zooid/zooid/client"
)

// A Register is a shared value, stored as the data of one persistent node. The first write
// creates the node, and a missing node reads as an empty value.
//
// A write that returns no error has taken effect exactly once. If its error matches
// client.ErrOutcomeUnknown, it may have taken effect. After any other error it has not.
type Register struct {
	c    *client.Client
	path string
	acl  nodeACL
}

// NewRegister returns a register.
func NewRegister(c *client.Client, path string) *Register { return &Register{c: c, path: path} }

// Get returns the value. The result reflects every write that completed before Get was
// called.
func (r *Register) Get(ctx context.Context) ([]byte, error) {
	value, _, err := r.read(ctx)
	return value, err
}

func (r *Register) read(ctx context.Context) (value []byte, stat client.Stat, err error) {
	err = retry(ctx, func() error {
		err := r.c.Sync(ctx)
		if err == nil {
			value, stat, err = r.c.Get(ctx, r.path)
		}
		return ignore(err, client.ErrNoNode)
	})
	return value, stat, err
}

// Set replaces the value, whatever it is.
func (r *Register) Set(ctx context.Context, value []byte) error {
	_, err := r.Update(ctx, func([]byte) ([]byte, error) { return value, nil })
	return err
}

var errDiffers = errors.New("the value differs")

// CompareAndSet replaces the value if it equals the parameter `old`, and reports whether the
// value was replaced.
func (r *Register) CompareAndSet(ctx context.Context, old, value []byte) (bool, error) {
	_, err := r.Update(ctx, func(now []byte) ([]byte, error) {
		if string(now) != string(old) {
			return nil, errDiffers
		}
		return value, nil
	})
	return err == nil, ignore(err, errDiffers)
}

// Update replaces the value with the result of the callback `change`, and returns the new
// value. If another write comes first, Update calls `change` again with the newer value. If
// `change` fails, Update returns that error.
func (r *Register) Update(ctx context.Context, change func(old []byte) ([]byte, error)) ([]byte, error) {
	for wait := time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		old, stat, err := r.read(ctx)
		if err != nil {
			return nil, err
		}
		value, err := change(old)
		if err != nil {
			return nil, err
		}
		tx := transaction{ops: []client.Op{client.SetOp(r.path, value, stat.Version)}, acl: r.acl, receiptDir: r.path, keepReceiptDir: true}
		raced := []error{client.ErrBadVersion, client.ErrNoNode}
		if stat.Czxid == 0 && r.path != "/" {
			tx.ops[0], tx.parent, raced = r.acl.createOp(r.path, value), parentOf(r.path), []error{client.ErrNodeExists}
		}
		if err = tx.commit(ctx, r.c); err == nil {
			return value, nil
		}
		if ignore(err, raced...) != nil {
			return nil, err
		}
		select {
		case <-time.After(rand.N(wait)):
		case <-ctx.Done():
		}
	}
}

// A Counter is a shared number that starts at 0. It is stored in a Register as 8 big-endian
// bytes.
type Counter struct{ register Register }

// NewCounter returns a counter.
func NewCounter(c *client.Client, path string) *Counter { return &Counter{Register{c: c, path: path}} }

// Get returns the number. The result reflects every Add that completed before Get was
// called.
func (n *Counter) Get(ctx context.Context) (int64, error) {
	data, err := n.register.Get(ctx)
	if err != nil {
		return 0, err
	}
	return n.decode(data)
}

// Add adds delta exactly once, and returns the sum. It refuses to overflow.
func (n *Counter) Add(ctx context.Context, delta int64) (int64, error) {
	data, err := n.register.Update(ctx, func(data []byte) ([]byte, error) {
		old, err := n.decode(data)
		if (old+delta > old) != (delta > 0) {
			err = fmt.Errorf("counter %q: %w: %d + %d overflows", n.register.path, client.ErrBadArguments, old, delta)
		}
		return binary.BigEndian.AppendUint64(nil, uint64(old+delta)), err
	})
	if err != nil {
		return 0, err
	}
	return n.decode(data)
}

func (n *Counter) decode(data []byte) (int64, error) {
	switch len(data) {
	case 0:
		return 0, nil
	case 8:
		return int64(binary.BigEndian.Uint64(data)), nil
	}
	return 0, fmt.Errorf("counter %q: %w: the node holds %d bytes, and a counter 8", n.register.path, client.ErrBadArguments, len(data))
}
