package store

import (
	"encoding/binary"
	"fmt"
	"testing"
)

func BenchmarkAppend(b *testing.B) {
	for _, batch := range []int{1, 10, 100, 3000} {
		b.Run(fmt.Sprint(batch, "x1KiB"), func(b *testing.B) {
			s, _, _ := openDir(b, Options{DataDir: b.TempDir()})
			payloads := new(ledger).extend(1024, span(0, 1, uint32(batch))...)
			b.SetBytes(int64(batch * len(payloads[0])))
			var zxid uint64
			for b.Loop() {
				for _, p := range payloads {
					zxid++
					binary.BigEndian.PutUint64(p[12:], zxid)
				}
				check(b, s.Append(payloads))
			}
		})
	}
}

func BenchmarkMillionNodes(b *testing.B) {
	source := newTreeSink(b)
	for range 1000 {
		source.creates(1000, make([]byte, 100))
	}
	for _, method := range []string{"", snappyMethod, gzipMethod} {
		s, sink, _ := openDir(b, Options{DataDir: b.TempDir(), Compression: method, Digests: true})
		b.Run("write"+method, func(b *testing.B) {
			for b.Loop() {
				check(b, s.WriteSnapshot(source.Zxid(), source.Digest(), source.body))
			}
		})
		b.Run("load"+method, func(b *testing.B) {
			for b.Loop() {
				_, err := s.Load(sink)
				check(b, err)
			}
		})
	}
}
