package store

import (
	"slices"
	"testing"
)

// checkFiles checks three properties that must hold for any content of the
// files. The files either load or are reported as damaged. A load is
// repeatable. The history that Salvage finds can be installed.
func checkFiles(r *rig) {
	var salvaged, got ledger
	found, _, err := r.Salvage(&salvaged)
	r.must(err)
	loaded, err := r.Load(&got)
	if asDamage(err) != nil {
		r.want = salvaged
		r.must(r.Install(found.Last, salvaged.Digest(), salvaged.body))
		r.restart().load()
		return
	}
	r.must(err)
	r.want = got
	if !slices.Equal(got, salvaged) {
		r.t.Fatalf("loaded %v, but salvaged %v", got, salvaged)
	}
	r.append(loaded.Last + 1)
	r.restart().load()
}

func FuzzLog(f *testing.F) {
	log := encodeLog(new(ledger).extend(20, zx(1, 1), zx(1, 2), zx(2, 1)))
	f.Add(log, []byte{})
	f.Add(log[:100], encodeLog(new(ledger).extend(600, zx(3, 1))))
	f.Add(append(log, make([]byte, 600)...), []byte(logHeader))
	f.Fuzz(func(t *testing.T, older, newer []byte) {
		r := newRig(t)
		r.write(logPath(zx(1, 1)), older)
		if len(newer) > 0 {
			r.write(logPath(zx(3, 1)), newer)
		}
		checkFiles(r)
	})
}

func FuzzSnapshot(f *testing.F) {
	methods := []string{"", gzipMethod, snappyMethod}
	for i, method := range methods {
		r := newRig(f, func(o *Options) { o.Compression = method })
		r.append(span(1, 1, 20)...)
		r.snapshot(zx(1, 20))
		f.Add(uint8(i), r.read(snapDir+fileName(snapshotKind, zx(1, 20), method)))
	}
	f.Fuzz(func(t *testing.T, method uint8, file []byte) {
		r := newRig(t)
		r.write(snapDir+fileName(snapshotKind, zx(1, 20), methods[int(method)%len(methods)]), file)
		checkFiles(r)
	})
}
