package wire

import "iter"

// Perm is a set of permissions.
type Perm int32

// The permissions.
const (
	PermRead Perm = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// An Identity is a name that a connection has authenticated as, under one
// authentication scheme.
type Identity struct{ Scheme, ID string }

// An ACLEntry grants permissions to an identity. Its slices point into the
// encoded ACL.
type ACLEntry struct {
	Perms      Perm
	Scheme, ID []byte
}

// An ACL is a list of entries in encoded form, including the leading count. It
// is kept encoded because requests, txns, snapshots and replies all carry the
// same bytes.
type ACL []byte

// WorldACL returns the ACL that grants perms to everyone.
func WorldACL(perms Perm) ACL {
	return NewACL(ACLEntry{perms, []byte("world"), []byte("anyone")})
}

// NewACL encodes entries.
func NewACL(entries ...ACLEntry) ACL {
	b := AppendInt(nil, int32(len(entries)))
	for _, e := range entries {
		b = AppendBuf(AppendBuf(AppendInt(b, e.Perms), e.Scheme), e.ID)
	}
	return b
}

// Len returns the number of entries.
func (a ACL) Len() int {
	r := NewReader(a)
	return max(0, int(r.Int()))
}

func (a ACL) isNull() bool { return string(a) == "\xff\xff\xff\xff" }

// Entries yields the entries in order.
func (a ACL) Entries() iter.Seq[ACLEntry] {
	return func(yield func(ACLEntry) bool) {
		r := NewReader(a)
		for range r.Int() {
			if !yield(ACLEntry{Perm(r.Int()), r.Buf(), r.Buf()}) {
				return
			}
		}
	}
}

// ACL reads an ACL.
func (r *Reader) ACL() ACL {
	start := r.rest
	for range r.Count(12) {
		r.Int()
		r.Buf()
		r.Buf()
	}
	if r.err != nil {
		return nil
	}
	n := len(start) - len(r.rest)
	return ACL(start[:n:n])
}
