package control

import (
	"time"
	"unicode/utf8"
)

// The answer to "txns" is a series of frames. Each has one of these bytes, a 32-bit length, and that
// many bytes of body.
const (
	// FrameAnchor comes first. Its body is the txn after which the stream begins, or is empty if the
	// server does not have that txn. A reader compares it with its own copy, to be sure that the stream
	// continues the same history.
	FrameAnchor = 'A'
	// FrameTxn has the next committed txn, encoded as in the log.
	FrameTxn = 'T'
	// FrameMark says that all txns which had committed at some moment have been sent. Its body gives
	// that moment twice, in 64 bits each: in nanoseconds since the request, which may be negative, and in Unix milliseconds.
	FrameMark = 'M'
)

// InstanceHeader has the Server.Instance of the server that sends a stream.
const InstanceHeader = "Zooid-Instance"

// The values of Change.Op.
const (
	OpCreate = "create"
	OpSet    = "set"
	OpSetACL = "setACL"
	OpDelete = "delete"
	// OpEndSession says that all remaining ephemeral nodes of Change.Session are deleted. It is sent
	// only if their paths may be missing from the txn, as with tens of thousands of them.
	OpEndSession = "endSession"
	// OpProgress is no change. It says that there is none up to Change.Zxid that has not been sent.
	OpProgress = "progress"
)

// A Change is one line of the answer to "changes".
type Change struct {
	Zxid string `json:"zxid"`
	Op   string `json:"op"`
	Path string `json:"path,omitempty"`
	// Data is the value if it is UTF-8, and otherwise Base64 is. Neither is set for null.
	Data   *string `json:"data,omitempty"`
	Base64 []byte  `json:"base64,omitempty"`
	// Mode is ephemeral, container or ttl for the create of such a node.
	Mode string `json:"mode,omitempty"`
	// Version is the new version of the value, or of the ACL.
	Version *int32 `json:"version,omitempty"`
	// ACL is set for a create and a setACL. The hashes of digests are left out.
	ACL     []string  `json:"acl,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Session string    `json:"session,omitempty"`
	// More means that the next line is of the same txn. A reader may resume only after a line without it.
	More bool `json:"more,omitempty"`
}

// SetValue sets Data or Base64.
func (c *Change) SetValue(value []byte) {
	if value != nil && utf8.Valid(value) {
		c.Data = new(string(value))
	} else {
		c.Base64 = value
	}
}

// Value is the reverse of SetValue.
func (c *Change) Value() []byte {
	if c.Data != nil {
		return append([]byte{}, *c.Data...)
	}
	return c.Base64
}
