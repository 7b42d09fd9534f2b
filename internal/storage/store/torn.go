package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// sectorSize is the smallest unit that a disk writes atomically.
const sectorSize = 512

// An ending says why a log has no good record at some offset.
type ending int

const (
	// endClean means that only zeros follow.
	endClean ending = iota
	// endShort means that the record stops part way, and only zeros follow.
	endShort
	// endHoled means that a sector of the record is zeroed, near the end of the
	// data. A disk may store sectors in any order before a power cut, so good
	// records may follow this one.
	endHoled
	// endDamaged means that an interrupted write cannot explain the bytes.
	endDamaged
)

// dataEnd returns the offset just after the file's last nonzero byte. If there
// are only zeros from the offset `from` on, it returns that offset.
func (f *logFile) dataEnd(from int64) (int64, error) {
	for end := f.size; end > from; end -= readSize {
		start := max(from, end-readSize)
		b, err := f.bytes(start, end-start)
		if err != nil {
			return 0, err
		}
		if !allZero(b) {
			return start + int64(len(bytes.TrimRight(b, "\x00"))), nil
		}
	}
	return from, nil
}

func allZero(b []byte) bool { return bytes.Count(b, []byte{0}) == len(b) }

// classifyEnding decides why there is no good record at off, or no good header
// if off is 0. dataEnd is the offset after the file's last nonzero byte.
func (f *logFile) classifyEnding(off, dataEnd int64) (ending, error) {
	switch {
	case dataEnd == off:
		return endClean, nil
	case off == 0:
		return f.classifyHeader(dataEnd)
	}
	h, err := f.head(off)
	if err != nil || !h.possible() {
		return endDamaged, err
	}
	// A corrupt length can extend over good txns, and make the record look like an
	// interrupted write. An interruption only leaves zeros in place of some bytes,
	// so it can never increase a length. Therefore any sign that the record really
	// ended earlier means damage.
	if whole, err := f.endsElsewhere(off, h, dataEnd); whole || err != nil {
		return endDamaged, err
	}
	end := off + recordOverhead + h.length
	if hidden, err := f.recordStartsIn(off+recordOverhead, min(end, dataEnd)); hidden || err != nil {
		return endDamaged, err
	}
	if end > dataEnd {
		// If the data ends like a complete txn, the length must be corrupt. The
		// exception is data that ends at a sector boundary. A torn write stops at
		// such a boundary, and the client's bytes just before it may look like
		// anything.
		if whole, err := f.endsLikeATxn(dataEnd); whole && dataEnd%sectorSize != 0 || err != nil {
			return endDamaged, err
		}
		return endShort, nil
	}
	if end < dataEnd && dataEnd-off > maxUnsynced {
		return endDamaged, nil
	}
	return f.classifySectors(off, end)
}

func (f *logFile) classifyHeader(dataEnd int64) (ending, error) {
	b, err := f.bytes(0, min(dataEnd, int64(len(logHeader))))
	switch {
	case err != nil || dataEnd > maxUnsynced:
		return endDamaged, err
	case strings.HasPrefix(logHeader, string(b)):
		return endShort, nil
	}
	return f.classifySectors(0, int64(len(logHeader)))
}

// classifySectors returns endHoled if [off, end) touches a sector that is all
// zeros, as an unwritten sector would be, and otherwise endDamaged. Bytes
// before off are ignored, because they belong to earlier records.
func (f *logFile) classifySectors(off, end int64) (ending, error) {
	for at := off; at < end; {
		n := sectorSize - at%sectorSize
		b, err := f.bytes(at, n)
		if err != nil {
			return endDamaged, err
		}
		// Every record starts with four zero bytes, so a zeroed sector suggests an
		// interrupted write only if it holds more of the record than those four
		// bytes.
		if allZero(b) && at+n > off+4 {
			return endHoled, nil
		}
		at += n
	}
	return endDamaged, nil
}

// endsElsewhere reports whether the checksum of the record at off matches a
// payload of some other length, which shows that the length field is corrupt.
func (f *logFile) endsElsewhere(off int64, h recordHead, dataEnd int64) (bool, error) {
	sum := adlerInitial
	for at := off + recordHeadSize; at < dataEnd; {
		b, err := f.bytes(at, min(dataEnd-at, readSize))
		if len(b) == 0 || err != nil {
			return false, err
		}
		at += int64(len(b))
		if at == dataEnd {
			// The last record's end byte may be corrupt too, so treat the last byte
			// of the data as an end byte.
			b = append(b[:len(b)-1:len(b)-1], recordEnd)
		}
		for i := bytes.IndexByte(b, recordEnd); i >= 0; i = bytes.IndexByte(b, recordEnd) {
			sum = adlerUpdate(sum, b[:i])
			if uint64(sum) == h.sum {
				return true, nil
			}
			sum, b = adlerUpdate(sum, b[i:i+1]), b[i+1:]
		}
		sum = adlerUpdate(sum, b)
	}
	return false, nil
}

// recordStartsIn reports whether a good record starts in [from, to). Client
// data that looks like a record counts too. That errs on the safe side: the log
// is reported as damaged instead of being cut.
func (f *logFile) recordStartsIn(from, to int64) (bool, error) {
	for at := from; at < to; at++ {
		if _, err := f.record(at); !errors.Is(err, errNoRecord) {
			return err == nil, err
		}
	}
	return false, nil
}

// endsLikeATxn reports whether the bytes just before the offset `end` look like
// the end of a complete record: a digest version, a digest and the end byte.
func (f *logFile) endsLikeATxn(end int64) (bool, error) {
	const size = 4 + 8 + 1
	b, err := f.bytes(end-size, size)
	return len(b) == size && int32(binary.BigEndian.Uint32(b)) == txn.DigestVersion && b[size-1] == recordEnd, err
}
