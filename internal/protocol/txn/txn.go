// Package txn encodes and decodes transactions: the results of writes, as the
// log stores them and as servers send them to each other. It also defines
// zxids, and lineages: summaries of which txns a history holds, by which
// servers compare their histories.
//
// A txn holds outcomes, not requests. Sequence numbers are filled in and
// versions are the new values, so applying a txn twice does no harm. Decoding
// checks only the format; whether a txn fits the tree is left to the caller.
package txn

import (
	"encoding/binary"
	"fmt"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// HeaderSize is the encoded size of a Header, and so the least size of a txn.
const HeaderSize = 32

// DigestVersion is the version of the tree digest's algorithm. It is stored
// before each digest.
const DigestVersion int32 = 2

// Header identifies the request that caused a txn, and the txn's place in the
// history.
type Header struct {
	Session int64
	Cxid    int32
	Zxid    Zxid
	Time    int64 // the leader's clock, in Unix ms
	Type    wire.Op
}

// A Change is the body of a txn, or of one entry of a multi. The comment on
// each field lists the txn types that use the field.
type Change struct {
	Type      wire.Op
	Path      []byte
	Data      []byte   // creates, setData, reconfig
	ACL       wire.ACL // creates, setACL
	Ephemeral bool     // create, create2
	// Version is the znode's new version for setData, its new aversion for
	// setACL, and the parent's new cversion for a create. It is -1 in a create
	// logged before Apache 3.4.
	Version int32
	TTL     int64     // createTTL, in ms
	Timeout int32     // createSession, in ms
	Paths   [][]byte  // closeSession: ephemerals to delete; the list may be incomplete
	Code    wire.Code // error
}

// Mode returns "container", "ttl" or "ephemeral" for the create of such a node, and otherwise "".
func (c *Change) Mode() string {
	switch {
	case c.Type == wire.OpCreateContainer:
		return "container"
	case c.Type == wire.OpCreateTTL:
		return "ttl"
	case c.Ephemeral:
		return "ephemeral"
	}
	return ""
}

// A Txn is a decoded transaction. Its slices point into the encoded form.
type Txn struct {
	Header
	// Changes has one element, or one for each entry of a multi.
	Changes []Change
	// Digest is the tree's digest after the txn. It is valid only if HasDigest is
	// true.
	Digest    uint64
	HasDigest bool
}

// Failed reports whether the txn is an error txn or a multi that contains an
// error. Such a txn changes no znode.
func (t *Txn) Failed() bool {
	for i := range t.Changes {
		if t.Changes[i].Type == wire.OpError {
			return true
		}
	}
	return false
}

// IsUndecodableWrite reports whether t records a write that its leader could not decode.
func (t *Txn) IsUndecodableWrite() bool {
	return t.Type == wire.OpError && t.Changes[0].Code == wire.MarshallingError
}

// LacksOwnZxid reports whether t reuses a zxid, and so is not part of the
// history. The parameter `previous` is the zxid of the txn before t. When
// Apache 3.9 cannot decode a write, it logs and proposes an error with the last
// zxid that it assigned, or with counter 0 at the start of an epoch. Such a
// record changes nothing.
func (t *Txn) LacksOwnZxid(previous Zxid) bool {
	return t.IsUndecodableWrite() && (t.Zxid == previous || t.Zxid.Counter() == 0)
}

// ZxidOf returns the zxid of an encoded txn of at least HeaderSize bytes.
func ZxidOf(payload []byte) Zxid { return Zxid(binary.BigEndian.Uint64(payload[12:])) }

// TypeOf returns the type of an encoded txn of at least HeaderSize bytes.
func TypeOf(payload []byte) wire.Op { return wire.Op(binary.BigEndian.Uint32(payload[28:])) }

// TimeOf returns the time of an encoded txn of at least HeaderSize bytes.
func TimeOf(payload []byte) int64 { return int64(binary.BigEndian.Uint64(payload[20:])) }

// Decode replaces t by the txn in payload, reusing t.Changes.
func (t *Txn) Decode(payload []byte) error {
	const digestSize = 12
	r := wire.NewReader(payload)
	t.Header = Header{r.Long(), r.Int(), Zxid(r.Long()), r.Long(), wire.Op(r.Int())}
	t.Changes = t.Changes[:0]
	switch t.Type {
	case wire.OpMulti:
		t.decodeMulti(&r)
	case wire.OpCloseSession:
		t.Changes = append(t.Changes, decodeClose(&r))
	case wire.OpCheck:
		r.Reject()
	default:
		t.Changes = append(t.Changes, decodeChange(&r, t.Type))
	}
	if err := r.Err(); err != nil {
		return fmt.Errorf("txn %v of type %d: %w", t.Zxid, t.Type, err)
	}
	t.Digest, t.HasDigest = 0, false
	if len(r.Rest()) >= digestSize && r.Int() == DigestVersion {
		t.Digest, t.HasDigest = uint64(r.Long()), true
	}
	return nil
}

func (t *Txn) decodeMulti(r *wire.Reader) {
	for range r.Count(8) {
		op := wire.Op(r.Int())
		body := wire.NewReader(r.Buf())
		c := decodeChange(&body, op)
		if body.Err() != nil || op == wire.OpCreateSession {
			r.Reject()
			return
		}
		t.Changes = append(t.Changes, c)
	}
}

// decodeClose decodes the body of a closeSession. It also accepts the old form,
// which has no list of ephemerals. In that form a digest may directly follow
// the header.
func decodeClose(r *wire.Reader) Change {
	c := Change{Type: wire.OpCloseSession}
	list := *r
	if paths := list.Bufs(); list.Err() == nil && !onlyDigest(r.Rest(), paths) {
		c.Paths, *r = paths, list
	}
	return c
}

// onlyDigest reports whether a closeSession body that parsed as a list of paths
// is really a digest. A digest is 12 bytes and starts with version 2, so it can
// parse as a list of two empty paths. No real path is empty.
func onlyDigest(body []byte, paths [][]byte) bool { return len(body) == 12 && len(paths) == 2 }

func decodeChange(r *wire.Reader, op wire.Op) Change {
	c := Change{Type: op}
	switch op {
	case wire.OpCreate, wire.OpCreate2:
		c.Path, c.Data, c.ACL, c.Ephemeral, c.Version = r.Buf(), r.Buf(), r.ACL(), r.Bool(), -1
		if len(r.Rest()) > 0 {
			c.Version = r.Int()
		}
	case wire.OpCreateContainer:
		c.Path, c.Data, c.ACL, c.Version = r.Buf(), r.Buf(), r.ACL(), r.Int()
	case wire.OpCreateTTL:
		c.Path, c.Data, c.ACL, c.Version, c.TTL = r.Buf(), r.Buf(), r.ACL(), r.Int(), r.Long()
	case wire.OpDelete, wire.OpDeleteContainer:
		c.Path = r.Buf()
	case wire.OpSetData, wire.OpReconfig:
		c.Path, c.Data, c.Version = r.Buf(), r.Buf(), r.Int()
	case wire.OpSetACL:
		c.Path, c.ACL, c.Version = r.Buf(), r.ACL(), r.Int()
	case wire.OpCheck:
		c.Path, c.Version = r.Buf(), r.Int()
	case wire.OpCreateSession:
		c.Timeout = r.Int()
	case wire.OpError:
		c.Code = wire.Code(r.Int())
	default:
		r.Reject()
	}
	return c
}

// Append appends the encoded txn to b.
func (t *Txn) Append(b []byte) []byte {
	b = wire.AppendInt(wire.AppendLong(b, t.Session), t.Cxid)
	b = wire.AppendInt(wire.AppendLong(wire.AppendLong(b, t.Zxid), t.Time), t.Type)
	if t.Type == wire.OpMulti {
		b = wire.AppendInt(b, int32(len(t.Changes)))
		for i := range t.Changes {
			var start int
			b, start = wire.BeginFrame(wire.AppendInt(b, t.Changes[i].Type))
			b = wire.EndFrame(t.Changes[i].append(b), start)
		}
	} else {
		b = t.Changes[0].append(b)
	}
	if t.HasDigest {
		b = wire.AppendLong(wire.AppendInt(b, DigestVersion), int64(t.Digest))
	}
	return b
}

func (c *Change) append(b []byte) []byte {
	switch c.Type {
	case wire.OpCreateSession:
		return wire.AppendInt(b, c.Timeout)
	case wire.OpError:
		return wire.AppendInt(b, c.Code)
	case wire.OpCloseSession:
		b = wire.AppendInt(b, int32(len(c.Paths)))
		for _, path := range c.Paths {
			b = wire.AppendBuf(b, path)
		}
		return b
	}
	b = wire.AppendBuf(b, c.Path)
	switch c.Type {
	case wire.OpDelete, wire.OpDeleteContainer:
		return b
	case wire.OpCreate, wire.OpCreate2:
		b = wire.AppendBool(append(wire.AppendBuf(b, c.Data), c.ACL...), c.Ephemeral)
	case wire.OpCreateContainer, wire.OpCreateTTL:
		b = append(wire.AppendBuf(b, c.Data), c.ACL...)
	case wire.OpSetData, wire.OpReconfig:
		b = wire.AppendBuf(b, c.Data)
	case wire.OpSetACL:
		b = append(b, c.ACL...)
	}
	b = wire.AppendInt(b, c.Version)
	if c.Type == wire.OpCreateTTL {
		b = wire.AppendLong(b, c.TTL)
	}
	return b
}
