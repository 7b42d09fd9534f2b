package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/tools/acltext"
	"github.com/zooid/zooid/internal/tools/escape"
	"github.com/zooid/zooid/internal/tools/export"
	"github.com/zooid/zooid/internal/tools/subtree"
)

// An output is a command's buffered standard output. It passes bytes through unchanged to a
// pipe or a file, and escapes control characters for a terminal.
type output struct {
	io.Writer
	buffer           *bufio.Writer
	asJSON, terminal bool
	encoder          *json.Encoder
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// escapedOn takes a writer, `to`, whose output ends up in the file f. If f is a terminal,
// escapedOn wraps the writer so that control characters are escaped. Otherwise it returns
// the writer unchanged.
func escapedOn(f *os.File, to io.Writer) io.Writer {
	if isTerminal(f) {
		return escape.Writer{To: to}
	}
	return to
}

func newOutput(asJSON bool) *output { return newOutputTo(os.Stdout, asJSON) }

func newOutputTo(f *os.File, asJSON bool) *output {
	o := &output{buffer: bufio.NewWriterSize(f, 64<<10), asJSON: asJSON, terminal: isTerminal(f)}
	o.Writer = escapedOn(f, o.buffer)
	o.encoder = json.NewEncoder(o.Writer)
	o.encoder.SetEscapeHTML(false)
	return o
}

// print writes the given object as JSON if the user passed --json. Otherwise it writes the
// given lines.
func (o *output) print(object any, lines ...string) error {
	if o.asJSON {
		return o.encoder.Encode(object)
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(o, line); err != nil {
			return err
		}
	}
	return nil
}

func warn(line string) { fmt.Fprintln(os.Stderr, "zooid:", printable(line)) }

// A nodeJSON is the form in which --json prints a node.
type nodeJSON struct {
	Path string `json:"path"`
	export.Value
	ACL  []acltext.Entry `json:"acl,omitempty"`
	Stat *statJSON       `json:"stat,omitempty"`
}

// A statJSON is the form in which --json prints a Stat. Zxids and session ids are
// hexadecimal strings, because many JSON readers round large numbers.
type statJSON struct {
	Czxid          string `json:"czxid"`
	Mzxid          string `json:"mzxid"`
	Pzxid          string `json:"pzxid"`
	Ctime          string `json:"ctime"`
	Mtime          string `json:"mtime"`
	Version        int32  `json:"version"`
	Cversion       int32  `json:"cversion"`
	Aversion       int32  `json:"aversion"`
	EphemeralOwner string `json:"ephemeralOwner"`
	DataLength     int32  `json:"dataLength"`
	NumChildren    int32  `json:"numChildren"`
}

func statOf(s client.Stat) *statJSON {
	date := func(ms int64) string { return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z") }
	return &statJSON{control.FormatID(s.Czxid), control.FormatID(s.Mzxid), control.FormatID(s.Pzxid), date(s.Ctime), date(s.Mtime),
		s.Version, s.Cversion, s.Aversion, control.FormatID(s.EphemeralOwner), s.DataLength, s.NumChildren}
}

// printNode prints a node that a walk found. With --json it prints the node's path and Stat.
// Otherwise it prints the given line.
func (o *output) printNode(n subtree.Node, line string) error {
	node := nodeJSON{Path: n.Path}
	if o.asJSON && n.Denied == nil {
		node.Stat = statOf(n.Stat)
	}
	return o.print(node, line)
}

func warnAll(lines []string) {
	for _, line := range lines {
		warn(line)
	}
}

// printOne prints a command's only result, and flushes the output. It prints the given
// object as JSON if asJSON is set, and otherwise the given lines.
func printOne(asJSON bool, object any, lines ...string) error {
	out := newOutput(asJSON)
	return errors.Join(out.print(object, lines...), out.buffer.Flush())
}
