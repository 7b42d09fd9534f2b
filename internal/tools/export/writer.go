// Package export defines the file format of zooid export and zooid import. An export is JSON
// Lines: a header with the format's version, one line for each node, and an end line with
// the number of nodes, by which a truncated file is detected.
//
// The package does not talk to servers; package subtree reads and writes the nodes.
package export

import (
	"bufio"
	"encoding/json"
	"io"
	"time"
	"unicode/utf8"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/acltext"
)

const (
	formatName = "zooid-export"
	version    = 2
)

// NoSequence is the Sequence of every node in an export of version 1, which has no counters.
const NoSequence = -1

// A Node is one line of an export.
type Node struct {
	// Path is relative to the exported subtree, whose own root is "/".
	Path string
	// Data is nil if it was stored as null.
	Data []byte
	// ACL is nil if the export was made without ACLs.
	ACL []client.ACL
	// Sequence is the number that the node's next sequential child gets, or NoSequence.
	Sequence int32
	// Container and TTL are set only if the source tells them. A running server does not.
	Container bool
	TTL       time.Duration
}

// A Value is the JSON form of a node's data. Data is set if the bytes are valid UTF-8, and
// Base64 if they are not. Neither is set if the data is null.
type Value struct {
	Data   *string `json:"data,omitempty"`
	Base64 []byte  `json:"base64,omitempty"`
}

// ValueOf returns the JSON form of data.
func ValueOf(data []byte) Value {
	if data != nil && utf8.Valid(data) {
		return Value{Data: new(string(data))}
	}
	return Value{Base64: data}
}

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Root    string `json:"root"`
}

// A line is the JSON form of any line after the header: either a node or the end line.
type line struct {
	Path string `json:"path,omitempty"`
	Value
	ACL       []acltext.Entry `json:"acl,omitempty"`
	Sequence  int32           `json:"sequence,omitempty"`
	Container bool            `json:"container,omitempty"`
	TTL       *int64          `json:"ttlMs,omitempty"`
	End       bool            `json:"end,omitempty"`
	Nodes     int             `json:"nodes,omitempty"`
}

// A Writer writes one export.
type Writer struct {
	out   *bufio.Writer
	json  *json.Encoder
	nodes int
}

// NewWriter begins an export. root is the path from which the subtree is taken. It is
// recorded in the header only for people to read.
func NewWriter(to io.Writer, root string) *Writer {
	w := &Writer{out: bufio.NewWriterSize(to, 64<<10)}
	w.json = json.NewEncoder(w.out)
	w.json.SetEscapeHTML(false)
	// The buffered writer remembers a write error, and a later call reports it.
	_ = w.json.Encode(header{formatName, version, root})
	return w
}

// Write adds a node. The caller must write the root first, and each parent before its
// children.
func (w *Writer) Write(n Node) error {
	w.nodes++
	l := line{Path: n.Path, Value: ValueOf(n.Data), ACL: acltext.Entries(n.ACL), Sequence: max(0, n.Sequence), Container: n.Container}
	if n.TTL != 0 {
		l.TTL = new(n.TTL.Milliseconds())
	}
	return w.json.Encode(l)
}

// Finish writes the end line, which marks the export as complete. Read refuses an export
// without that line. Call Finish only if every node has been written.
func (w *Writer) Finish() error {
	if err := w.json.Encode(line{End: true, Nodes: w.nodes}); err != nil {
		return err
	}
	return w.out.Flush()
}
