package store

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// This file is for programs that keep logs and snapshots somewhere other than in a data directory.

// LogHeader is the bytes before a log's first record.
const LogHeader = logHeader

// LogName returns the file name of the log that begins with the txn z.
func LogName(z txn.Zxid) string { return fileName(logKind, z, "") }

// SnapshotName returns the file name of the snapshot at z, which begins with the given bytes.
func SnapshotName(z txn.Zxid, start []byte) string {
	return fileName(snapshotKind, z, compressionOf(start))
}

func compressionOf(start []byte) string {
	switch {
	case strings.HasPrefix(string(start), gzipMagic):
		return gzipMethod
	case strings.HasPrefix(string(start), snappyMagic):
		return snappyMethod
	}
	return ""
}

// ParseLogName returns the zxid in the file name of a log.
func ParseLogName(name string) (txn.Zxid, bool) { return parseName(name, logKind) }

// ParseSnapshotName returns the zxid in the file name of a snapshot.
func ParseSnapshotName(name string) (txn.Zxid, bool) { return parseName(name, snapshotKind) }

// AppendRecord appends the log record of an encoded txn to b.
func AppendRecord(b, payload []byte) []byte {
	b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(b, uint64(adlerSum(payload))), uint32(len(payload)))
	return append(append(b, payload...), recordEnd)
}

// SplitLog returns the encoded txns of a whole log, up to its first bad record. The result `intact` is
// how many bytes they and the header take.
func SplitLog(log []byte) (payloads [][]byte, intact int) {
	rest, ok := bytes.CutPrefix(log, []byte(logHeader))
	if !ok {
		return nil, 0
	}
	for len(rest) >= recordOverhead {
		sum, length := binary.BigEndian.Uint64(rest), int(int32(binary.BigEndian.Uint32(rest[8:])))
		if length < txn.HeaderSize || length > len(rest)-recordOverhead {
			break
		}
		payload := rest[recordHeadSize:][:length]
		if uint64(adlerSum(payload)) != sum || rest[recordHeadSize+length] != recordEnd {
			break
		}
		payloads, rest = append(payloads, payload), rest[recordOverhead+length:]
	}
	return payloads, len(log) - len(rest)
}
