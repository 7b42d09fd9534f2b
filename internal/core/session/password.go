package session

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
)

// Passwords makes and checks session passwords. The zero value uses Apache's
// passwords, which anyone can compute from the session id.
type Passwords struct {
	// Secret, if set, is a key that all servers share. Passwords are then an HMAC
	// of the session id, and cannot be computed from the id alone.
	Secret []byte
	// IssueApache keeps issuing Apache's passwords although Secret is set, and
	// AcceptApache keeps accepting them. They allow a secret to be introduced in
	// a running ensemble.
	IssueApache, AcceptApache bool
}

// Issue returns the password to give to a session's client.
func (p Passwords) Issue(id int64) []byte {
	if p.Secret == nil || p.IssueApache {
		return Password(id)
	}
	return p.keyed(id)
}

// Accepts reports, in constant time, whether password is the session's.
func (p Passwords) Accepts(id int64, password []byte) bool {
	apache, keyed := hmac.Equal(password, Password(id)), hmac.Equal(password, p.keyed(id))
	return apache && (p.Secret == nil || p.AcceptApache) || keyed && p.Secret != nil
}

func (p Passwords) keyed(id int64) []byte {
	mac := hmac.New(sha256.New, p.Secret)
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(id)))
	return mac.Sum(nil)[:16]
}

// Password returns a session's password as Apache derives it from the id, with
// java.util.Random. So a session can resume on both Apache and zooid servers.
func Password(id int64) []byte {
	const multiplier, mask = 0x5DEECE66D, 1<<48 - 1
	seed := (uint64(id) ^ 0xB3415C00 ^ multiplier) & mask
	password := make([]byte, 0, 16)
	for range 4 {
		seed = (seed*multiplier + 11) & mask
		password = binary.LittleEndian.AppendUint32(password, uint32(seed>>16))
	}
	return password
}
