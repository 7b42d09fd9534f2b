// Package control defines the JSON of zooid's own routes on the admin port, which the server writes,
// and the operator's commands and the console read. The commands print the same types with --json,
// so a field never changes once it is released.
//
// Session ids and zxids are hexadecimal strings, because many JSON readers round large numbers.
package control

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Prefix comes between admin.commandURL and the name of a route.
const Prefix = "zooid/"

// Header is set in every answer from these routes. It tells them from the answer of a server that lacks them.
const Header = "Zooid-Route"

// A Failure is the body of every answer whose status is not 200.
type Failure struct {
	Error string `json:"error"`
}

// A Server is the answer to "members": one server's state, and what it knows of the others.
type Server struct {
	ID int64 `json:"id"`
	// Role is leader, follower, observer, standalone or read-only, or empty while it is not serving.
	Role         string `json:"role"`
	Draining     bool   `json:"draining"`
	TakesClients bool   `json:"takesClients"`
	// Instance tells this process from every other, in any ensemble.
	Instance string `json:"instance"`
	// Sessions counts the clients that are connected to it.
	Sessions int      `json:"sessions"`
	Members  []Member `json:"members"`
}

// A Member is one server of the ensemble.
type Member struct {
	ID int64 `json:"id"`
	// Host is the host in its server.N line.
	Host string `json:"host"`
	// Admin is its commands' URL without the scheme, such as zk1:8080/commands. It is empty if the
	// member has not announced one.
	Admin string `json:"admin,omitempty"`
	// Instance is the Server.Instance that it last announced, or empty.
	Instance string `json:"instance,omitempty"`
}

// Usage is what one session, user or path has asked of the servers during a sample.
type Usage struct {
	Name string `json:"name"`
	// User and Client are set for a session.
	User     string `json:"user,omitempty"`
	Client   string `json:"client,omitempty"`
	Requests int64  `json:"requests"`
	Writes   int64  `json:"writes"`
	BytesIn  int64  `json:"bytesIn"`
	BytesOut int64  `json:"bytesOut"`
	// ServerMs is the estimated processor time.
	ServerMs float64 `json:"serverMs"`
	// Watches is how many are held at the end of the sample.
	Watches int64 `json:"watches"`
}

// Top is the answer to "top".
type Top struct {
	Rows []Usage `json:"rows"`
	// MoreWatches means that there were too many watched paths to count them all.
	MoreWatches bool `json:"moreWatches,omitempty"`
}

// A Session is an element of the answer to "sessions".
type Session struct {
	ID string `json:"id"`
	// Server is the member that the client is connected to, or nil. The fields from Client on are set
	// only if it is not nil.
	Server     *int64 `json:"server"`
	TimeoutMs  int32  `json:"timeoutMs"`
	Ephemerals int    `json:"ephemerals"`

	Client    string    `json:"client,omitempty"`
	User      string    `json:"user,omitempty"`
	Connected time.Time `json:"connected,omitzero"`
	Requests  int64     `json:"requests"`
	Queued    int       `json:"queued"`
	Watches   int       `json:"watches"`
}

// A Limit is an element of the answer to "limits", and the body for "limit" and "lift".
type Limit struct {
	// Kind is user, address or path.
	Kind   string `json:"kind"`
	Target string `json:"target"`
	// The rates are per second, and for each member. 0 means no limit.
	Requests float64 `json:"requests"`
	Bytes    float64 `json:"bytes"`
	Ban      bool    `json:"ban"`
	// Delayed counts the requests that have had to wait.
	Delayed int64 `json:"delayed"`
}

// A SlowRequest is an element of the answer to "slow". The times from QueueMs on add up to TookMs.
type SlowRequest struct {
	// Time is when it was answered.
	Time    time.Time `json:"time"`
	Server  int64     `json:"server"`
	Session string    `json:"session"`
	Client  string    `json:"client"`
	User    string    `json:"user,omitempty"`
	Op      string    `json:"op"`
	Path    string    `json:"path,omitempty"`
	Zxid    string    `json:"zxid,omitempty"`
	TookMs  float64   `json:"tookMs"`

	QueueMs    float64 `json:"queueMs"`
	NoQuorumMs float64 `json:"noQuorumMs"`
	LeaderMs   float64 `json:"leaderMs"`
	DiskMs     float64 `json:"diskMs"`
	QuorumMs   float64 `json:"quorumMs"`
	UnreadMs   float64 `json:"unreadMs"`
	// Follower is the server whose acknowledgement ended QuorumMs, or nil.
	Follower *int64 `json:"follower,omitempty"`
}

// History is the answer to "history". Both lists are oldest first.
type History struct {
	Server int64 `json:"server"`
	// The last of Intervals is the one that is under way.
	Intervals []Interval `json:"intervals"`
	Events    []Event    `json:"events"`
}

// An Interval has a server's figures for a few seconds.
type Interval struct {
	// Time is its end. The fields from Role on are as they were then.
	Time     time.Time `json:"time"`
	Seconds  float64   `json:"seconds"`
	Reads    Latency   `json:"reads"`
	Writes   Latency   `json:"writes"`
	Fsyncs   Latency   `json:"fsyncs"`
	BytesIn  int64     `json:"bytesIn"`
	BytesOut int64     `json:"bytesOut"`
	Slow     int64     `json:"slow"`

	Role      string `json:"role"`
	Sessions  int    `json:"sessions"`
	Queued    int    `json:"queued"`
	Watches   int    `json:"watches"`
	Nodes     int    `json:"nodes"`
	TreeBytes int64  `json:"treeBytes"`
}

// Latency describes the events of one Interval.
type Latency struct {
	Count int64   `json:"count"`
	P50Ms float64 `json:"p50Ms"`
	P99Ms float64 `json:"p99Ms"`
	MaxMs float64 `json:"maxMs"`
}

// An Event is something that has happened to a server.
type Event struct {
	Time time.Time `json:"time"`
	// Kind is start, election, sync, peer, membership, snapshot, disk, damage or operator.
	Kind string `json:"kind"`
	Text string `json:"text"`
	// Repeats is how often the same happened again in the next seconds.
	Repeats int `json:"repeats,omitempty"`
}

// Millis returns a duration in milliseconds, to the microsecond.
func Millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// FormatID returns the text of a session id or a zxid.
func FormatID(id int64) string { return "0x" + strconv.FormatUint(uint64(id), 16) }

// ParseID is the reverse of FormatID. The text must start with 0x. Without that it would be ambiguous,
// because file names show ids in bare hexadecimal and Apache's JSON shows them in decimal.
func ParseID(text string) (int64, error) {
	digits, ok := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "0x")
	n, err := strconv.ParseUint(digits, 16, 64)
	if !ok || err != nil {
		return 0, errors.New("write it in hexadecimal with 0x, as zooid prints it")
	}
	return int64(n), nil
}
