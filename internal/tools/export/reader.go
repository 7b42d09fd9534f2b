package export

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"time"
	"unicode/utf8"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/tools/lines"
)

const (
	maxLine = 256 << 20
	// maxTTL is the longest TTL that a server accepts, in ms.
	maxTTL = 1<<40 - 1
)

type reader struct {
	begun, ended bool
	version      int
	seen         map[string]struct{}
}

// Read parses and validates an export, and calls visit for each node. Nodes are visited
// before the end has been seen, so the export is known to be complete only if Read returns
// nil. An error about a line includes the line's number.
func Read(from io.Reader, visit func(Node) error) error {
	r := reader{seen: map[string]struct{}{}}
	scanner := lines.NewScanner(from, maxLine)
	number := 1
	for ; scanner.Scan(); number++ {
		node, err := r.take(bytes.TrimSpace(scanner.Bytes()))
		if err != nil {
			// Do not wrap err. It may match client.ErrInvalidACL, and a damaged file would
			// then get the exit code for a bad command line.
			return fmt.Errorf("line %d of the export: %s", number, err.Error())
		}
		if node != nil {
			if err := visit(*node); err != nil {
				return err
			}
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d of the export is longer than %d MiB", number, maxLine>>20)
	case err != nil:
		return fmt.Errorf("line %d of the export: %w", number, err)
	case !r.begun:
		return errors.New("the input is empty; give it the output of zooid export")
	case !r.ended:
		return fmt.Errorf("the export is cut short: it has no end line after %d nodes", len(r.seen))
	}
	return nil
}

// take parses one line. It returns a nil Node for a blank line, the header and the end line.
func (r *reader) take(text []byte) (*Node, error) {
	switch {
	case len(text) == 0:
		return nil, nil
	case r.ended:
		return nil, errors.New("there is more after the end line; import one export at a time")
	case !r.begun:
		return nil, r.begin(text)
	case !utf8.Valid(text):
		return nil, errors.New("it is not UTF-8; save the file as UTF-8")
	}
	var l line
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&l); err != nil {
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	}
	if decoder.InputOffset() != int64(len(text)) {
		return nil, errors.New("there is more after its JSON object")
	}
	if !l.End {
		return r.node(l)
	}
	r.ended = true
	if l.Nodes != len(r.seen) || l.Nodes == 0 {
		return nil, fmt.Errorf("the end line counts %d nodes, but %d come before it", l.Nodes, len(r.seen))
	}
	return nil, nil
}

func (r *reader) begin(text []byte) error {
	var h header
	if json.Unmarshal(text, &h) != nil || h.Format != formatName {
		return errors.New("it is not the header that zooid export writes; the input is JSON Lines, one object on each line")
	}
	r.begun, r.version = true, h.Version
	if h.Version < 1 || h.Version > version {
		return fmt.Errorf("the format has version %d, and this zooid reads 1 to %d; import it with the zooid that wrote it", h.Version, version)
	}
	return nil
}

func (r *reader) node(l line) (*Node, error) {
	_, twice := r.seen[l.Path]
	_, hasParent := r.seen[path.Dir(l.Path)]
	switch {
	case !wire.ValidPath([]byte(l.Path)):
		return nil, fmt.Errorf("%q is no valid path", l.Path)
	case twice:
		return nil, fmt.Errorf("%q comes twice", l.Path)
	case !hasParent && l.Path != "/":
		return nil, fmt.Errorf("%q has no parent before it", l.Path)
	case l.Data != nil && l.Base64 != nil:
		return nil, fmt.Errorf("%q has both data and base64", l.Path)
	case l.ACL != nil && len(l.ACL) == 0:
		return nil, fmt.Errorf("%q has an empty ACL", l.Path)
	case r.version == 1 && (l.Sequence != 0 || l.Container || l.TTL != nil):
		return nil, fmt.Errorf("%q has sequence, container or ttlMs, which need version 2 in the header", l.Path)
	case l.Sequence < 0:
		return nil, fmt.Errorf("%q has a negative sequence", l.Path)
	case l.TTL != nil && (*l.TTL < 1 || *l.TTL > maxTTL):
		return nil, fmt.Errorf("%q has a ttlMs that is not from 1 to %d", l.Path, int64(maxTTL))
	case l.TTL != nil && l.Container:
		return nil, fmt.Errorf("%q has both container and ttlMs", l.Path)
	}
	r.seen[l.Path] = struct{}{}
	n := &Node{Path: l.Path, Data: l.Base64, Sequence: l.Sequence, Container: l.Container}
	if r.version == 1 {
		n.Sequence = NoSequence
	}
	if l.TTL != nil {
		n.TTL = time.Duration(*l.TTL) * time.Millisecond
	}
	if l.Data != nil {
		n.Data = append([]byte{}, *l.Data...)
	}
	for _, entry := range l.ACL {
		acl, err := entry.ACL()
		if err != nil {
			return nil, err
		}
		n.ACL = append(n.ACL, acl)
	}
	return n, nil
}
