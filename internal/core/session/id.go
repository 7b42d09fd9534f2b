// Package session makes session ids and passwords, and tracks on the leader
// which server owns each session and when it expires. It has no clock and no
// lock: the caller passes in the time, and proposes the txns that close expired
// sessions.
package session

// FirstID returns the first session id that a server started at nowMs hands
// out. The server counts up from there.
func FirstID(serverID, nowMs int64) int64 {
	id := serverID<<56 | int64(uint64(nowMs)<<24>>8)
	if id<<1 == 0 {
		// Two values are reserved: 0 means no session, and the value with only the
		// sign bit set is the owner of a container.
		id++
	}
	return id
}
