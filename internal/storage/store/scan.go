package store

import (
	"errors"
	"io"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// A position is an offset in one of a list of logs.
type position struct {
	file int
	off  int64
}

// A scanner reads every record of a list of logs, whatever its zxid.
type scanner struct {
	dir  directory
	logs []entry
	pos  position // where the next record starts
	file *logFile // logs[pos.file], if open

	at position // where the record returned last starts
	// tear is set if the last call of s.next skipped a partly zeroed record in a
	// log other than the newest. Such a record may be a write that a crash
	// interrupted (Apache never repairs those), or a sector that the disk lost.
	// The record is harmless only if the next txn directly follows the last good
	// one.
	tear *DamageError
	// torn is how many bytes of an incomplete last write were passed over in the
	// newest log.
	torn int64
}

// next returns the payload of the next record, or io.EOF after the last. The
// bytes are valid until the next call.
func (s *scanner) next() ([]byte, error) {
	s.tear = nil
	for ; s.pos.file < len(s.logs); s.pos = (position{file: s.pos.file + 1}) {
		if s.file == nil {
			var err error
			s.file, err = s.dir.openLog(s.logs[s.pos.file].path)
			if err != nil {
				return nil, err
			}
		}
		payload, err := s.read()
		if errors.Is(err, errNoRecord) {
			payload, err = s.atEnding()
		}
		if payload != nil || err != nil {
			return payload, err
		}
		s.close()
	}
	if s.tear != nil {
		return nil, s.tear
	}
	return nil, io.EOF
}

func (s *scanner) read() ([]byte, error) {
	if s.pos.off == 0 {
		ok, err := s.file.hasHeader()
		if err != nil {
			return nil, err
		}
		if !ok {
			return nil, errNoRecord
		}
		s.pos.off = int64(len(logHeader))
	}
	payload, err := s.file.record(s.pos.off)
	if err == nil {
		s.at = s.pos
		s.pos.off += recordOverhead + int64(len(payload))
	}
	return payload, err
}

// atEnding handles a position at which there is no good record. It returns nil,
// nil if the log ends there cleanly or in a way that a crash can explain, and
// otherwise a DamageError. If the record has become readable, it returns its
// payload.
func (s *scanner) atEnding() ([]byte, error) {
	dataEnd, err := s.file.dataEnd(s.pos.off)
	if err != nil || dataEnd == s.pos.off {
		return nil, err
	}
	// A running server may have completed the record since the first read, so
	// drop the buffer and read again.
	s.file.window = s.file.window[:0]
	if payload, err := s.read(); !errors.Is(err, errNoRecord) {
		return payload, err
	}
	off := s.pos.off
	ending, err := s.file.classifyEnding(off, max(off, dataEnd))
	switch {
	case err != nil:
		return nil, err
	case ending == endDamaged && off == 0:
		return nil, damagef(s.file.path, off, "this is not the header of a txn log")
	case ending == endDamaged:
		return nil, damagef(s.file.path, off, "the record does not match its checksum or its length")
	case s.pos.file == len(s.logs)-1:
		s.torn = dataEnd - off
	case ending == endHoled:
		s.tear = damagef(s.file.path, off, "part of the record is zeroed, and no later log makes up for it")
	}
	return nil, nil
}

func (s *scanner) close() {
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}

// decode decodes the payload that s.next returned last, and reports a failure
// as damage at that record.
func (s *scanner) decode(t *txn.Txn, payload []byte) error {
	if err := t.Decode(payload); err != nil {
		return s.damagef("%v", err)
	}
	return nil
}

// damagef returns a DamageError located at the record that s.next returned
// last.
func (s *scanner) damagef(format string, args ...any) *DamageError {
	return damagef(s.logs[s.at.file].path, s.at.off, format, args...)
}
