package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store/adler"
)

// sectorSize is the least that a disk writes, or fails to write, as a whole.
const sectorSize = 512

// An ending says why a log has no good record at some offset.
type ending int

const (
	// endClean has only zeros after it.
	endClean ending = iota
	// endShort is a record that stops half way, with nothing after it.
	endShort
	// endHoled is a record that lacks a sector, near the end of the data. A power
	// cut stores sectors in any order, so good records may follow it.
	endHoled
	// endDamaged is anything that an interrupted write cannot explain.
	endDamaged
)

// dataEnd returns the offset after the last byte that is not zero, or from if
// there is none beyond that.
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

// judge explains the bad record at off, or the bad header if off is 0.
func (f *logFile) judge(off, dataEnd int64) (ending, error) {
	switch {
	case dataEnd == off:
		return endClean, nil
	case off == 0:
		return f.judgeHeader(dataEnd)
	}
	h, err := f.head(off)
	if err != nil || !h.possible() {
		return endDamaged, err
	}
	// A length that has rotted can reach over good txns and look torn. A tear can
	// only make a length smaller, so any sign of an earlier end means damage.
	if whole, err := f.endsElsewhere(off, h, dataEnd); whole || err != nil {
		return endDamaged, err
	}
	end := off + recordOverhead + h.length
	if hidden, err := f.recordStartsIn(off+recordOverhead, min(end, dataEnd)); hidden || err != nil {
		return endDamaged, err
	}
	if end > dataEnd {
		// A tear ends at a sector's edge, where a value may look like anything.
		if whole, err := f.endsLikeATxn(dataEnd); whole && dataEnd%sectorSize != 0 || err != nil {
			return endDamaged, err
		}
		return endShort, nil
	}
	if end < dataEnd && dataEnd-off > maxUnsynced {
		return endDamaged, nil
	}
	return f.judgeSectors(off, end)
}

func (f *logFile) judgeHeader(dataEnd int64) (ending, error) {
	b, err := f.bytes(0, min(dataEnd, int64(len(logHeader))))
	switch {
	case err != nil || dataEnd > maxUnsynced:
		return endDamaged, err
	case strings.HasPrefix(logHeader, string(b)):
		return endShort, nil
	}
	return f.judgeSectors(0, int64(len(logHeader)))
}

// judgeSectors looks in [off, end) for a sector that was never written. The
// first may hold older records before off.
func (f *logFile) judgeSectors(off, end int64) (ending, error) {
	for at := off; at < end; {
		n := sectorSize - at%sectorSize
		b, err := f.bytes(at, n)
		if err != nil {
			return endDamaged, err
		}
		// Every record starts with four zeros, so those prove nothing.
		if allZero(b) && at+n > off+4 {
			return endHoled, nil
		}
		at += n
	}
	return endDamaged, nil
}

// endsElsewhere reports whether the checksum at off fits a payload of another length.
func (f *logFile) endsElsewhere(off int64, h recordHead, dataEnd int64) (bool, error) {
	sum := adler.Initial
	for at := off + recordHeadSize; at < dataEnd; {
		b, err := f.bytes(at, min(dataEnd-at, readSize))
		if len(b) == 0 || err != nil {
			return false, err
		}
		if at += int64(len(b)); at == dataEnd {
			// The last record's end mark may have rotted too.
			b = append(b[:len(b)-1:len(b)-1], recordEnd)
		}
		for i := bytes.IndexByte(b, recordEnd); i >= 0; i = bytes.IndexByte(b, recordEnd) {
			if sum = adler.Update(sum, b[:i]); uint64(sum) == h.sum {
				return true, nil
			}
			sum, b = adler.Update(sum, b[i:i+1]), b[i+1:]
		}
		sum = adler.Update(sum, b)
	}
	return false, nil
}

// recordStartsIn reports whether a good record starts in [from, to). One that is
// part of a client's value counts too, which errs on the side that loses nothing.
func (f *logFile) recordStartsIn(from, to int64) (bool, error) {
	for at := from; at < to; at++ {
		if _, err := f.record(at); !errors.Is(err, errNoRecord) {
			return err == nil, err
		}
	}
	return false, nil
}

// endsLikeATxn reports whether a digest and an end mark come just before end.
func (f *logFile) endsLikeATxn(end int64) (bool, error) {
	const size = 4 + 8 + 1
	b, err := f.bytes(end-size, size)
	return len(b) == size && int32(binary.BigEndian.Uint32(b)) == txn.DigestVersion && b[size-1] == recordEnd, err
}
