// Package export reads and writes a subtree as JSON Lines: a header with the
// format's version, one line for each node, and an end line that counts them.
package export

import (
	"bufio"
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/acltext"
)

const (
	formatName = "zooid-export"
	version    = 1
)

// A Node is one line of an export.
type Node struct {
	// Path is from the subtree's root, which is "/".
	Path string
	// Data is nil if it was stored as null.
	Data []byte
	// ACL is nil if the export has none.
	ACL []client.ACL
}

// A Value is a node's data in JSON: text if it is UTF-8, Base64 if not, and neither if null.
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

// A line is a node or the end.
type line struct {
	Path string `json:"path,omitempty"`
	Value
	ACL   []acltext.Entry `json:"acl,omitempty"`
	End   bool            `json:"end,omitempty"`
	Nodes int             `json:"nodes,omitempty"`
}

// A Writer writes one export.
type Writer struct {
	out   *bufio.Writer
	json  *json.Encoder
	nodes int
}

// NewWriter begins an export. root says where the subtree was, for people to read.
func NewWriter(to io.Writer, root string) *Writer {
	w := &Writer{out: bufio.NewWriterSize(to, 64<<10)}
	w.json = json.NewEncoder(w.out)
	w.json.SetEscapeHTML(false)
	_ = w.json.Encode(header{formatName, version, root}) // out keeps its error
	return w
}

// Write adds a node. The root comes first, and a parent before its children.
func (w *Writer) Write(n Node) error {
	w.nodes++
	return w.json.Encode(line{Path: n.Path, Value: ValueOf(n.Data), ACL: acltext.Entries(n.ACL)})
}

// Finish writes the end line. Call it only if no node is missing: without that
// line, Read refuses the export.
func (w *Writer) Finish() error {
	if err := w.json.Encode(line{End: true, Nodes: w.nodes}); err != nil {
		return err
	}
	return w.out.Flush()
}
