// Package session makes session ids and passwords, and decides on the leader
// who owns a session and when it expires.
package session

// FirstID returns the first id that a server started at nowMs hands out. It
// counts up from there.
func FirstID(serverID, nowMs int64) int64 {
	id := serverID<<56 | int64(uint64(nowMs)<<24>>8)
	if id<<1 == 0 {
		id++ // 0 means no session, and the sign bit alone marks a container
	}
	return id
}
