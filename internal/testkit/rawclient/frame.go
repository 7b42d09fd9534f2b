package rawclient

import (
	"fmt"
	"slices"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Frame is a reply or a watch event. The methods that decode the body return zero
// values if the body does not have the expected form.
type Frame struct {
	Xid  int32
	Zxid int64
	Code wire.Code
	Body []byte
}

// An Event is a watch notification: the type of change and the path of the znode.
type Event struct {
	Type wire.EventType
	Path string
}

func (f Frame) String() string {
	if f.IsEvent() {
		return fmt.Sprintf("event %d at %q, zxid %#x", f.Event().Type, f.Event().Path, f.Zxid)
	}
	return fmt.Sprintf("reply to xid %d, zxid %#x, code %d, %d bytes", f.Xid, f.Zxid, f.Code, len(f.Body))
}

// IsEvent reports whether f is a watch event, as opposed to a reply.
func (f Frame) IsEvent() bool { return f.Xid == wire.XidEvent }

// Event decodes an event.
func (f Frame) Event() Event {
	r := wire.NewReader(f.Body)
	kind := wire.EventType(r.Int())
	r.Int() // Skip the connection's state, which is always "connected".
	return Event{kind, string(r.Buf())}
}

// Path decodes the reply to a create, and returns the path of the new znode.
func (f Frame) Path() string { return string(f.Data()) }

// Data decodes the data that getData read.
func (f Frame) Data() []byte {
	r := wire.NewReader(f.Body)
	return r.Buf()
}

// Names decodes the list from getChildren, getChildren2 or getEphemerals, sorted.
func (f Frame) Names() []string {
	r := wire.NewReader(f.Body)
	var names []string
	for _, name := range r.Bufs() {
		names = append(names, string(name))
	}
	slices.Sort(names)
	return names
}

// ACL decodes the list from getACL.
func (f Frame) ACL() wire.ACL {
	r := wire.NewReader(f.Body)
	return r.ACL()
}

// Stat decodes the Stat of any reply that has one. The Stat is always the last field of
// the body.
func (f Frame) Stat() wire.Stat {
	const size = 68
	r := wire.NewReader(f.Body[max(0, len(f.Body)-size):])
	return r.Stat()
}

// Split separates replies from events, keeping the order of each.
func Split(frames []Frame) (replies []Frame, events []Event) {
	for _, f := range frames {
		if f.IsEvent() {
			events = append(events, f.Event())
		} else {
			replies = append(replies, f)
		}
	}
	return replies, events
}
