package subtree

import (
	"io"
	"os"
	"path"

	"github.com/zooid/zooid/internal/tools/export"
)

// An Input is an export that has been read to its end and validated, and is ready to import.
// The zero Input stands for a subtree that does not exist.
type Input struct {
	Summary
	spool *os.File
}

// ReadInput validates an export, and keeps a copy in a temporary file until Close. It runs the
// callback `progress` once for each node.
func ReadInput(from io.Reader, progress func()) (*Input, error) {
	spool, err := os.CreateTemp("", "zooid-import-")
	if err != nil {
		return nil, err
	}
	in := &Input{spool: spool}
	// Unlink the file at once, so that it disappears however the process ends.
	if err = os.Remove(spool.Name()); err == nil {
		in.Summary, err = SummarizeExport(io.TeeReader(from, spool), progress)
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

// SummarizeExport validates an export, and runs the callback `progress` once for each node.
func SummarizeExport(from io.Reader, progress func()) (Summary, error) {
	s := Summary{nodes: map[string]*entry{}}
	err := export.Read(from, func(n export.Node) error {
		progress()
		s.add(n)
		if parent := s.nodes[path.Dir(n.Path)]; s.NoSequences && n.Path != "/" {
			parent.sequence = max(parent.sequence, sequenceAfter(n.Path))
		}
		return nil
	})
	return s, err
}

// each calls visit for each node, parents first.
func (in *Input) each(visit func(export.Node) error) error {
	if in.spool == nil {
		return nil
	}
	if _, err := in.spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return export.Read(in.spool, visit)
}

// Close releases the temporary file that holds the export.
func (in *Input) Close() {
	if in.spool != nil {
		in.spool.Close()
	}
}
