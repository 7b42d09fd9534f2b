package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func TestTornTailIsCutAtEveryLength(t *testing.T) {
	base := newRig(t)
	path, whole := logPath(zx(1, 1)), encodeLog(base.want.extend(dataSize, span(1, 1, 2)...))
	for size := range whole {
		for _, zeros := range []int{0, 2000} {
			r := base.restart()
			r.write(path, append(whole[:size:size], make([]byte, zeros)...))
			r.want = r.want[:1]
			if size < recordAt(1) {
				r.want = nil
			}
			r.load()
			r.append(zx(2, 1))
			r.restart().load()
		}
	}
}

func TestTearAfterBytesThatLookLikeATxnsEnd(t *testing.T) {
	r := newRig(t)
	log := encodeLog(r.want.extend(sectorSize/2, span(1, 1, 2)...))[:sectorSize]
	// A delete of /appB contains these bytes, which look like a digest followed
	// by a record's end byte.
	copy(log[sectorSize-13:], "\x00\x00\x00\x02\x00\x00\x00\x05/appB")
	r.write(logPath(zx(1, 1)), log)
	r.want = r.want[:1]
	r.load()
}

func TestGoodRecordsAfterALostSectorAreCut(t *testing.T) {
	r := newRig(t)
	r.append(span(1, 1, 9)...)
	r.zero(logPath(zx(1, 1)), 2*sectorSize, 3*sectorSize)
	r.want = r.want[:2]
	r.load()
	if got := len(r.read(logPath(zx(1, 1)))); got != recordAt(2) {
		t.Errorf("the log has %d bytes, want %d", got, recordAt(2))
	}
}

func TestPowerCutInATxnLargerThanABatch(t *testing.T) {
	r := newRig(t)
	r.append(zx(1, 1))
	rng := rand.New(rand.NewPCG(1, 1))
	r.fs.SetFault(func(op, _ string) error {
		for i := 0; op == "sync" && i < 3; i++ {
			var got ledger
			if _, err := r.on(r.fs.Crash(rng)).Load(&got); err != nil || len(got) == 0 {
				t.Fatalf("loaded %v: %v", got, err)
			}
		}
		return nil
	})
	r.must(r.Append(slices.Concat(r.want.extend(maxUnsynced+5000, zx(1, 2)), r.want.extend(5000, zx(1, 3)))))
}

func TestLostSectorFarFromTheEndIsDamage(t *testing.T) {
	r := newRig(t)
	r.append(span(1, 1, 9)...)
	r.must(r.Append(r.want.extend(maxUnsynced, zx(1, 10))))
	r.zero(logPath(zx(1, 1)), 2*sectorSize, 3*sectorSize)
	if got := r.wantDamage(logPath(zx(1, 1))).Offset; got != int64(recordAt(2)) {
		t.Errorf("damage at %d, want %d", got, recordAt(2))
	}
}

func TestAnyRottenByteInALogIsDamage(t *testing.T) {
	base := newRig(t)
	// Size the first record so that the second record's four leading zeros are
	// the last bytes of a sector.
	starts := []int{recordAt(0), sectorSize - 4, sectorSize - 4 + recordAt(1) - recordAt(0)}
	base.must(base.Append(base.want.extend(dataSize+starts[1]-recordAt(1), zx(1, 1))))
	base.append(zx(1, 2), zx(1, 3))
	path := logPath(zx(1, 1))
	for off := range bytes.TrimRight(base.read(path), "\x00") {
		if off >= len(logMagic) && off < len(logHeader) {
			continue // Like Apache, the store checks only the header's magic bytes.
		}
		r := base.restart()
		r.fs.Corrupt(path, int64(off))
		want := 0
		for _, start := range starts {
			if start <= off {
				want = start
			}
		}
		if got := r.wantDamage(path).Offset; got != int64(want) {
			t.Fatalf("byte %d was blamed on offset %d, want %d", off, got, want)
		}
	}
}

func TestRottenLengthWithMoreRotIsNotATornTail(t *testing.T) {
	base := newRig(t)
	// This txn's data is all zeros. If a corrupt length extended over it, the
	// zeros would look like a sector lost in a power cut.
	payloads := base.want.extend(3, span(1, 1, 2)...)
	zeros := txn.Txn{Header: txn.Header{Zxid: zx(1, 3), Type: wire.OpSetData}, Changes: []txn.Change{
		{Type: wire.OpSetData, Path: []byte("/a"), Data: make([]byte, 3*sectorSize)}}}
	path, size := logPath(zx(1, 1)), recordOverhead+len(payloads[0])
	for _, log := range [][]byte{encodeLog(payloads), encodeLog(append(payloads, zeros.Append(nil)))} {
		base.write(path, log)
		for _, start := range []int{len(logHeader), len(logHeader) + size} {
			for length := start + 8; length < start+recordHeadSize; length++ {
				for other := start; other < start+size; other++ {
					// Skip the length byte itself, and the digest version of the log's
					// last record. If that version is corrupt as well as the length,
					// nothing shows where that record ended.
					if fromEnd := len(log) - other; other == length || fromEnd > 9 && fromEnd <= 13 {
						continue
					}
					r := base.restart()
					r.fs.Corrupt(path, int64(length))
					r.fs.Corrupt(path, int64(other))
					if got := r.wantDamage(path).Offset; got != int64(start) {
						t.Fatalf("bytes %d and %d were blamed on offset %d, want %d", length, other, got, start)
					}
				}
			}
		}
	}
}

func TestBrokenSequenceIsDamage(t *testing.T) {
	for name, zxids := range map[string][]txn.Zxid{
		"hole":               {zx(1, 1), zx(1, 3)},
		"hole in next epoch": {zx(1, 1), zx(2, 2)},
		"stale record":       {zx(1, 1), zx(1, 1)},
	} {
		r := newRig(t)
		r.write(logPath(zx(1, 1)), encodeLog(r.want.extend(dataSize, zxids...)))
		if damage := r.wantDamage(logPath(zx(1, 1))); damage.Offset != int64(recordAt(1)) {
			t.Errorf("%s: %v", name, damage)
		}
	}
}

func TestUndecodableTxnIsDamage(t *testing.T) {
	r := newRig(t)
	r.must(r.Append([][]byte{r.want.extend(dataSize, zx(1, 1))[0][:40]}))
	r.wantDamage(logPath(zx(1, 1)))
}

func TestTearThatApacheLeftInAnOlderLog(t *testing.T) {
	build := func(next txn.Zxid, tear func([]byte) []byte) *rig {
		r := newRig(t)
		r.write(logPath(zx(1, 1)), tear(encodeLog(r.want.extend(dataSize, span(1, 1, 6)...))))
		r.want = r.want[:2]
		r.write(logPath(next), encodeLog(r.want.extend(dataSize, next)))
		return r
	}
	short := func(b []byte) []byte { return b[:2*sectorSize] }
	holed := func(b []byte) []byte { clear(b[2*sectorSize : 3*sectorSize]); return b }
	build(zx(1, 3), short).load()
	build(zx(2, 1), short).load()
	build(zx(1, 3), holed).load()
	build(zx(2, 1), holed).wantDamage(logPath(zx(1, 1)))
	build(zx(1, 7), short).wantDamage(logPath(zx(1, 7)))
}

func TestLogWithoutRecordsCannotHideLaterTxns(t *testing.T) {
	r := newRig(t)
	r.logOf(zx(1, 1))
	r.write(logPath(zx(2, 1)), encodeLog(nil))
	r.load()
	r.append(zx(1, 2), zx(3, 1), zx(3, 2))
	r.snapshot(zx(3, 1))
	r.restart().load()
}

func TestLogsWithoutASnapshotNeedTrust(t *testing.T) {
	r := newRig(t)
	r.logOf(1, 2, 3)
	r.must(r.fs.Remove(snapPath(0)))
	if damage := r.wantDamage(logPath(1)); !strings.Contains(damage.Reason, "trust.empty") {
		t.Errorf("no advice in: %v", damage)
	}
	r.opts.TrustEmpty = true
	if got := r.restart().load(); got.Empty || !got.NoSnapshot {
		t.Errorf("got %+v", got)
	}
}

func TestPartialFirstSnapshotIsAnEmptyServer(t *testing.T) {
	r := emptyRig(t)
	r.write(snapPath(0), nil)
	if !r.load().Empty {
		t.Error("not empty")
	}
	r.snapshot(0)
	r.wantCatchup(0, 0, true)
	r.fs.Corrupt(snapPath(0), 0)
	r.wantDamage(snapPath(0))
}

func TestAnyRottenByteInASnapshotFallsBack(t *testing.T) {
	for _, method := range []string{"", gzipMethod, snappyMethod} {
		base := newRig(t, func(o *Options) { o.Compression = method })
		base.append(zx(1, 1), zx(2, 1), zx(2, 2))
		base.snapshot(zx(2, 1))
		path := snapDir + fileName(snapshotKind, zx(2, 1), method)
		for off := range base.read(path) {
			r := base.restart()
			r.fs.Corrupt(path, int64(off))
			// Only in an uncompressed file must Load notice every corrupt byte. A
			// compressed stream's header has bytes that are not checked.
			if got := r.load(); got.Snapshot != 0 && method == "" {
				t.Fatalf("byte %d went unnoticed", off)
			}
		}
	}
}

func TestFallbackNeedsLogsThatProveTheGap(t *testing.T) {
	withoutDigests := func(payloads [][]byte) [][]byte {
		for i, p := range payloads {
			payloads[i] = p[:len(p)-12]
		}
		return payloads
	}
	// In each case the snapshot at (2,0) is damaged, and nothing proves that
	// replaying the log would rebuild the same tree. Each map key is text that the
	// DamageError's Reason must contain.
	for name, log := range map[string]func(*ledger) [][]byte{
		"do not reach": func(l *ledger) [][]byte { return l.extend(1, zx(1, 1)) },
		"do not match": func(l *ledger) [][]byte {
			return append(new(ledger).extend(1, span(1, 1, 3)...), l.extend(1, zx(1, 1), zx(1, 2), zx(2, 1))[2])
		},
		"no digest": func(l *ledger) [][]byte { return withoutDigests(l.extend(1, zx(1, 1), zx(2, 1))) },
	} {
		r := newRig(t)
		r.write(logPath(zx(1, 1)), encodeLog(log(&r.want)))
		r.snapshot(zx(2, 0))
		r.fs.Corrupt(snapPath(zx(2, 0)), 20)
		if damage := r.wantDamage(snapPath(zx(2, 0))); !strings.Contains(damage.Reason, name) {
			t.Errorf("%s: %v", name, damage)
		}
	}
}

func TestDigestMismatchIsOtherwiseOnlyCounted(t *testing.T) {
	r := newRig(t)
	r.append(zx(1, 1))
	r.must(r.WriteSnapshot(zx(1, 1), 12345, r.want.body))
	r.must(r.Append(new(ledger).extend(1, zx(1, 2))))
	r.want = append(r.want, zx(1, 2))
	r.append(zx(1, 3))
	if got := r.load().DigestMismatches; got != 2 {
		t.Errorf("%d mismatches, want 2", got)
	}
	r.opts.Digests = false
	if got := r.restart().load().DigestMismatches; got != 0 {
		t.Errorf("%d mismatches with digests off", got)
	}
}

func TestEveryFormOfSnapshotTrailer(t *testing.T) {
	const zxid = "\x00\x00\x00\x01\x00\x00\x00\x01"
	const digest, oldDigest = zxid + "\x00\x00\x00\x02" + zxid, zxid + "\x00\x00\x00\x01\x00\x00\x00\x100123456789abcdef"
	for _, blocks := range [][]string{{}, {zxid}, {digest}, {digest, zxid}, {oldDigest, zxid}} {
		r := emptyRig(t)
		r.want = ledger{zx(1, 1)}
		var file bytes.Buffer
		w := &sealWriter{to: &file, sum: 1}
		w.put([]byte(snapshotHeader))
		r.must(r.want.body(w))
		w.seal()
		for _, block := range blocks {
			w.put([]byte(block))
			w.seal()
		}
		r.write(snapPath(zx(1, 1)), file.Bytes())
		if got := r.load(); got.DigestMismatches != 0 {
			t.Errorf("blocks %q: %+v", blocks, got)
		}
	}
}

func TestDamagedFilesStayUntilTheirReplacementIsDurable(t *testing.T) {
	r := busyRig(t)
	r.must(r.SetCurrentEpoch(3))
	bad := logPath(zx(3, 1))
	r.fs.Corrupt(bad, 100)
	r.wantDamage(bad)
	evidence := r.read(bad)
	r.must(r.SetAcceptedEpoch(4))
	for _, err := range []error{r.Append(r.want.extend(1, zx(4, 1))), r.Purge(1), r.WriteSnapshot(zx(4, 1), 0, r.want.body)} {
		if !errors.Is(err, errNotReady) {
			t.Errorf("a damaged store gave %v", err)
		}
	}

	rng := rand.New(rand.NewPCG(1, 2))
	r.fs.SetFault(func(op, name string) error {
		for range 10 {
			var got ledger
			_, err := r.on(r.fs.Crash(rng)).Load(&got)
			if asDamage(err) == nil && !slices.Equal(got, r.want) {
				t.Fatalf("a crash before %s %s left a healthy look: %v, %v", op, name, got, err)
			}
		}
		return nil
	})
	r.must(r.Install(zx(4, 1), r.want.Digest(), r.want.body))
	r = r.restart()
	r.load()
	if !bytes.Equal(r.read(logDir+"zooid-kept-1.log.300000001"), evidence) {
		t.Error("the evidence changed")
	}
	if accepted, current, err := r.Epochs(); accepted != 4 || current != 3 || err != nil {
		t.Errorf("epochs %d and %d, %v", accepted, current, err)
	}
}

func TestSalvageStopsAtDamageAndDeletesNothing(t *testing.T) {
	r := busyRig(t)
	r.fs.Corrupt(snapPath(zx(2, 2)), 20)
	r.fs.Corrupt(logPath(zx(2, 1)), int64(recordAt(1))+50)
	r = r.restart()
	before := r.contents()

	var got ledger
	loaded, report, err := r.Salvage(&got)
	r.want = *r.want.upTo(zx(2, 1))
	if err != nil || loaded.Last != zx(2, 1) || !slices.Equal(got, r.want) {
		t.Fatalf("salvaged %v, %+v, %v", got, loaded, err)
	}
	want := []entry{{snapPath(zx(2, 2)), zx(2, 2)}, {logPath(zx(2, 1)), zx(2, 4)}, {logPath(zx(3, 1)), zx(3, 3)}}
	if !slices.EqualFunc(report, want, func(d *DamageError, e entry) bool { return d.File == e.path && d.Beyond == e.zxid }) {
		t.Errorf("reported %v, want %v", report, want)
	}
	r.wantContents(before)

	for range 2 {
		r.must(r.Install(loaded.Last, got.Digest(), got.body))
		_, _, err = r.Salvage(&got)
		r.must(err)
	}
	after := r.contents()
	for path, content := range before {
		if after[strings.Replace(path, "version-2/", "version-2/zooid-kept-1.", 1)] != content {
			t.Errorf("%s was not kept", path)
		}
	}
	if len(after) != len(before)+2 {
		t.Errorf("files: %v", r.fs.Names())
	}
	r.restart().load()
}
