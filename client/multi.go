package client

import (
	"context"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Result is the outcome of one Op.
type Result struct {
	// Path is the path of the node that a CreateOp created.
	Path string
	// Stat is filled in by a SetOp.
	Stat Stat
	// Zxid is the zxid of the whole transaction, and so the Czxid of any node that it
	// created.
	Zxid int64
}

// Multi applies the writes as one transaction: either all take effect or none does. If the
// server refuses a write, the error wraps a *MultiError that identifies that write.
func (c *Client) Multi(ctx context.Context, ops ...Op) ([]Result, error) {
	return c.results(c.do(ctx, c.multiCall(ops)))
}

// MultiAsync is the asynchronous form of Multi.
func (c *Client) MultiAsync(ctx context.Context, done func([]Result, error), ops ...Op) {
	c.start(ctx, c.multiCall(ops), done != nil, func(k *call) { done(c.results(k)) })
}

func (c *Client) multiCall(ops []Op) *call {
	k := newCall(wire.OpMulti, "")
	for i, op := range ops {
		var err error
		k.frame, err = c.appendOp(wire.AppendMultiHeader(k.frame, op.write.Op, -1), op)
		if err != nil && k.err == nil {
			k.err = &MultiError{i, err}
		}
	}
	k.frame = wire.AppendMultiEnd(k.frame)
	return k
}

// checkedSession reports whether the reply to a multi shows that the leader found the
// session alive. The leader checks the session as part of the first operation, so an empty
// multi shows nothing.
func checkedSession(reply wire.Reader) bool {
	op, more := reply.MultiHeader()
	return more && (op != wire.OpError || wire.Code(reply.Int()) != wire.SessionExpired)
}

func (c *Client) results(k *call) ([]Result, error) {
	var results []Result
	r := &k.reply
	for op, more := r.MultiHeader(); more; op, more = r.MultiHeader() {
		result := Result{Zxid: k.zxid}
		switch {
		case op == wire.OpError:
			if err := codeError(wire.Code(r.Int())); err != nil {
				k.setError(&MultiError{len(results), err}, false)
				return nil, k.err
			}
		case op == wire.OpSetData:
			result.Stat = Stat(r.Stat())
		case op.IsCreate():
			result.Path, _ = c.relative(string(r.Buf()))
			if op != wire.OpCreate {
				r.Stat()
			}
		}
		results = append(results, result)
	}
	return results, k.outcome()
}

// A ReadOp is one read of a MultiRead.
type ReadOp struct {
	op   wire.Op
	path string
}

// GetOp returns an operation for MultiRead that reads a node's data and Stat.
func GetOp(path string) ReadOp { return ReadOp{wire.OpGetData, path} }

// ChildrenOp returns an operation for MultiRead that lists a node's children. Its result has
// no Stat.
func ChildrenOp(path string) ReadOp { return ReadOp{wire.OpGetChildren, path} }

// A ReadResult is the outcome of one ReadOp.
type ReadResult struct {
	Data     []byte
	Stat     Stat
	Children []string
	Err      error
}

// MultiRead makes several reads in one request. Each read succeeds or fails independently,
// and has its own Err.
func (c *Client) MultiRead(ctx context.Context, ops ...ReadOp) ([]ReadResult, error) {
	return c.do(ctx, c.multiReadCall(ops)).readResults()
}

// MultiReadAsync is the asynchronous form of MultiRead.
func (c *Client) MultiReadAsync(ctx context.Context, done func([]ReadResult, error), ops ...ReadOp) {
	c.start(ctx, c.multiReadCall(ops), done != nil, func(k *call) { done(k.readResults()) })
}

func (c *Client) multiReadCall(ops []ReadOp) *call {
	k := newCall(wire.OpMultiRead, "")
	for i, op := range ops {
		path, err := c.absolute(op.path, false)
		if err != nil && k.err == nil {
			k.err = &MultiError{i, err}
		}
		k.frame = wire.AppendBool(wire.AppendString(wire.AppendMultiHeader(k.frame, op.op, -1), path), false)
	}
	k.frame = wire.AppendMultiEnd(k.frame)
	return k
}

// readResults decodes the reply to a multiRead. Apache gives a failed read the type OpError and its
// code as a body. ClickHouse Keeper leaves it its type, puts the code in the header, and sends no body.
func (k *call) readResults() ([]ReadResult, error) {
	var results []ReadResult
	for r := &k.reply; ; {
		op, done, code := wire.Op(r.Int()), r.Bool(), wire.Code(r.Int())
		var result ReadResult
		switch {
		case done || r.Err() != nil:
			return results, k.outcome()
		case op == wire.OpError:
			result.Err = codeError(wire.Code(r.Int()))
		case code != wire.OK:
			result.Err = codeError(code)
		case op == wire.OpGetData:
			result.Data, result.Stat = r.Buf(), Stat(r.Stat())
		case op == wire.OpGetChildren:
			result.Children = readStrings(r)
		default:
			r.Reject()
		}
		results = append(results, result)
	}
}
