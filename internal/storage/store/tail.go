package store

import (
	"errors"
	"io"
	"io/fs"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// ErrNotLogged means that the logs do not have a txn, because they were purged or are damaged.
var ErrNotLogged = errors.New("the txn is not in this server's logs")

// A Tail reads txns from the logs while the server appends to them. It holds one file and one buffer,
// however far behind it is. It is not safe for concurrent use.
type Tail struct {
	store      *Store
	generation int64
	// logs is nil until the first Read, and after one that has failed.
	logs *scanner
}

// Tail returns a Tail, which must be closed. It is safe to call from any goroutine.
func (s *Store) Tail() *Tail { return &Tail{store: s, generation: s.generation.Load()} }

// Refresh makes Read see the txns that have been appended since it last read from the file.
func (t *Tail) Refresh() (err error) {
	if t.logs != nil && t.logs.file != nil {
		f := t.logs.file
		f.window = f.window[:0]
		f.size, err = f.Size()
	}
	return err
}

// Read returns the encoded txn z, which was durable at the last Refresh. It is fast for the txn after
// the last one. The bytes are valid until the next call.
func (t *Tail) Read(z txn.Zxid) (payload []byte, err error) {
	if t.logs != nil {
		payload, err = t.scanTo(z)
	}
	// The txn may be in a log that was begun after the files were listed.
	if payload == nil {
		payload, err = t.seek(z)
	}
	switch {
	case t.store.generation.Load() != t.generation:
		return nil, errRewritten
	case errors.Is(err, io.EOF), errors.Is(err, fs.ErrNotExist):
		err = ErrNotLogged
	case asDamage(err) != nil:
		err = errors.Join(ErrNotLogged, err)
	}
	if err != nil {
		t.Close()
	}
	return payload, err
}

// Peek checks that the txn z can be read, and leaves it for the next Read.
func (t *Tail) Peek(z txn.Zxid) error {
	_, err := t.Read(z)
	if err == nil {
		t.logs.pos = t.logs.at
	}
	return err
}

func (t *Tail) seek(z txn.Zxid) ([]byte, error) {
	t.Close()
	logs, err := t.store.dir.logs()
	first := countUpTo(logs, z) - 1
	if err != nil {
		return nil, err
	} else if first < 0 {
		return nil, ErrNotLogged
	}
	t.logs = &scanner{dir: t.store.dir, logs: logs, pos: position{file: first}}
	payload, err := t.scanTo(z)
	var x txn.Txn
	if err != nil || logs[first].zxid != z || x.Decode(payload) != nil || !x.IsUndecodableWrite() {
		return payload, err
	}
	// Apache 3.9 logs a write that it cannot decode under the zxid of the txn before it. If that record
	// begins a log, the real txn is at the end of the previous one.
	t.logs.close()
	if first == 0 {
		return nil, ErrNotLogged
	}
	t.logs.pos = position{file: first - 1}
	return t.scanTo(z)
}

func (t *Tail) scanTo(z txn.Zxid) ([]byte, error) {
	for {
		payload, err := t.logs.next()
		switch {
		case err != nil:
			return nil, err
		case txn.ZxidOf(payload) == z:
			return payload, nil
		case txn.ZxidOf(payload) > z:
			return nil, ErrNotLogged
		}
	}
}

// Close closes the file that is being read.
func (t *Tail) Close() {
	if t.logs != nil {
		t.logs.close()
		t.logs = nil
	}
}
