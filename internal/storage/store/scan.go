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
	pos  position // of the next record
	file *logFile // logs[pos.file], if open

	at position // of the record returned last
	// tear is a hole in an older log since the record before that one. Apache never
	// repairs a torn tail, but this may also be a lost sector.
	tear *DamageError
	// torn is how many bytes of a torn tail were passed over in the newest log.
	torn int64
}

// next returns a payload that is valid until the next call, or io.EOF.
func (s *scanner) next() ([]byte, error) {
	s.tear = nil
	for ; s.pos.file < len(s.logs); s.pos = (position{file: s.pos.file + 1}) {
		if s.file == nil {
			var err error
			if s.file, err = s.dir.openLog(s.logs[s.pos.file].path); err != nil {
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

// atEnding returns nil, nil if the file ends here in a way that a crash explains.
func (s *scanner) atEnding() ([]byte, error) {
	dataEnd, err := s.file.dataEnd(s.pos.off)
	if err != nil || dataEnd == s.pos.off {
		return nil, err
	}
	// Beside a live server, the record may have been completed since we looked.
	s.file.window = s.file.window[:0]
	if payload, err := s.read(); !errors.Is(err, errNoRecord) {
		return payload, err
	}
	off := s.pos.off
	ending, err := s.file.judge(off, max(off, dataEnd))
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

// decode is for the payload returned last.
func (s *scanner) decode(t *txn.Txn, payload []byte) error {
	if err := t.Decode(payload); err != nil {
		return s.damagef("%v", err)
	}
	return nil
}

// damagef blames the record returned last.
func (s *scanner) damagef(format string, args ...any) *DamageError {
	return damagef(s.logs[s.at.file].path, s.at.off, format, args...)
}
