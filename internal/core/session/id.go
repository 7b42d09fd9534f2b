// Package session makes session ids and passwords, and tracks on the leader
// which server owns each session and when it expires. It has no clock and no
// lock: the caller passes in the time, and proposes the txns that close expired
// sessions.
package session

// FirstID returns the first session id that a server hands out, if it started
// at the time nowMs. The server counts up from there.
func FirstID(serverID, nowMs int64) int64 {
	id := serverID<<56 | int64(uint64(nowMs)<<24>>8)
	if id<<1 == 0 {
		// Two values are reserved: 0 means no session, and the value with only the sign
		// bit set marks a node as a container when it is stored as the node's owner.
		id++
	}
	return id
}
