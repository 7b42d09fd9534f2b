package store

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
)

const progressPath = snapDir + progressName

// recordedRig returns a rig whose store is open but not yet loaded. The store
// belongs to an ensemble member, and has two epochs in two logs. Its progress
// file says that all but the last txn have committed.
func recordedRig(t *testing.T) *rig {
	r := newRig(t, func(o *Options) { o.Digests = false })
	r.logOf(span(1, 1, 4)...)
	r.logOf(span(2, 1, 4)...)
	r.must(r.SetAcceptedEpoch(2))
	r.must(r.SetCurrentEpoch(2))
	p := r.load().Progress
	p.Committed = zx(2, 3)
	r.must(r.SaveProgress(p))
	return r.restart()
}

func (r *rig) keepRecords(log txn.Zxid, n int) {
	r.write(logPath(log), r.read(logPath(log))[:recordAt(n)])
}

func TestLogsThatFallShortOfTheProgressFileAreDamage(t *testing.T) {
	for name, harm := range map[string]func(*rig){
		"the newest log lost a txn": func(r *rig) { r.keepRecords(zx(2, 1), 3) },
		"an older log lost a txn":   func(r *rig) { r.keepRecords(zx(1, 1), 3) },
		"an older log is gone":      func(r *rig) { r.must(r.fs.Remove(logPath(zx(1, 1)))) },
		"a sector is zeroed":        func(r *rig) { r.zero(logPath(zx(2, 1)), sectorSize, 2*sectorSize) },
		"every log is gone": func(r *rig) {
			r.must(r.fs.Remove(logPath(zx(1, 1))))
			r.must(r.fs.Remove(logPath(zx(2, 1))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := recordedRig(t)
			harm(r)
			r.wantDamage(progressPath)
		})
	}
}

func TestProgressFileAllowsWhatApacheMayHaveCutButNoMore(t *testing.T) {
	r := recordedRig(t)
	r.write(snapDir+acceptedEpochName, []byte("3"))
	r.keepRecords(zx(2, 1), 3)
	r.want = *r.want.upTo(zx(2, 3))
	if got := r.load().Progress; got.Committed != zx(2, 3) || !got.Lineage.Whole {
		t.Errorf("got %+v", got)
	}
	r.keepRecords(zx(2, 1), 2)
	r.restart().wantDamage(progressPath)
}

func TestProgressFileOfAnEarlierHistoryIsIgnored(t *testing.T) {
	r := recordedRig(t)
	p := r.load().Progress
	// A NewestTime of -1 makes the logged txns look newer than the progress file.
	p.NewestTime, p.Conflict = -1, true
	r.must(r.SaveProgress(p))
	r.keepRecords(zx(2, 1), 1)
	r.want = *r.want.upTo(zx(2, 1))
	if got := r.restart().load(); got.Recorded != nil || got.Progress.Conflict {
		t.Errorf("got %+v", got)
	}
}

func TestPowerCutLeavesTheSavedProgressOrALaterOne(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	long := txn.Lineage{}
	for epoch := range int64(txn.MaxSpans) {
		long.Spans = append(long.Spans, txn.Span{Last: zx(epoch+1, 1), FirstTxnHash: rng.Uint64()})
	}
	r, saved := newRig(t), int64(0)
	for step := int64(1); step < 300; step++ {
		long.Spans[rng.IntN(txn.MaxSpans)].FirstTxnHash++
		if p := (Progress{Lineage: long, NewestTime: step}); r.progress.file == nil || rng.IntN(4) == 0 {
			saved = step
			r.must(r.SaveProgress(p))
		} else {
			r.must(r.WriteProgressUnsynced(p))
		}
		got, err := r.on(r.fs.Crash(rng)).RecordedProgress()
		if err != nil || got == nil || got.NewestTime < saved {
			t.Fatalf("after step %d, with %d saved: %+v, %v", step, saved, got, err)
		}
		if rng.IntN(10) == 0 {
			r = r.restart()
		}
	}
}

// The sample in testdata must never change. A new format version gets a new
// directory beside it.
func TestProgressOfFormatVersion1IsRead(t *testing.T) {
	got, err := newDirectory(Options{DataDir: "testdata/progress-1"}.withDefaults()).readProgress()
	if want := sampleProgress(); err != nil || !reflect.DeepEqual(got, &want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func sampleProgress() Progress {
	return Progress{
		Lineage:   txn.Lineage{Base: zx(7, 0), Whole: true, Rescue: 7, Spans: []txn.Span{{Last: zx(8, 20), FirstTxnHash: 11}, {Last: zx(9, 4), FirstTxnHash: 13}}},
		Committed: zx(9, 3), NewestTime: 1_800_000_000_000, Accepted: 10, Current: 9, Adopting: 9, Conflict: true,
	}
}

func TestTreeThatEndsWithAWrongDigestIsDamage(t *testing.T) {
	r := newRig(t)
	r.logOf(span(1, 1, 4)...)
	r.logOf(span(2, 1, 4)...)
	r.keepRecords(zx(1, 1), 3)
	r.restart().wantDamage(snapPath(0))
}

// keptTxns returns the zxids in the logs that the store has removed from the
// history and kept.
func (r *rig) keptTxns() (zxids []txn.Zxid) {
	files, err := ListFiles(r.opts)
	r.must(err)
	logs, err := files.KeptLogs()
	r.must(err)
	for _, log := range logs {
		_, err := files.ScanIntact(log, func(t *txn.Txn, _ int) error {
			zxids = append(zxids, t.Zxid)
			return nil
		})
		r.must(err)
	}
	return zxids
}

func TestWhatATruncateOrATornTailRemovesIsKept(t *testing.T) {
	r := newRig(t)
	r.logOf(span(1, 1, 8)...)
	r.logOf(span(2, 1, 2)...)
	r.must(r.Truncate(zx(1, 6)))
	truncated := slices.Concat(span(1, 7, 8), span(2, 1, 2))
	if got := r.keptTxns(); !slices.Equal(got, truncated) {
		t.Fatalf("kept %v", got)
	}

	r.zero(logPath(zx(1, 1)), sectorSize, 2*sectorSize)
	r.want = *r.want.upTo(zx(1, 1))
	r = r.restart()
	r.load()
	if got := r.keptTxns(); !slices.Equal(got, slices.Concat(truncated, span(1, 4, 6))) {
		t.Fatalf("kept %v", got)
	}
}

func TestKeptSetsAreBoundedAndCutsPushOutNoWholeHistory(t *testing.T) {
	r := newRig(t)
	const wholes, cuts = maxWholeSets + 2, maxCutSets + 2
	var want []txn.Zxid
	for epoch := int64(1); epoch <= wholes; epoch++ {
		r.append(zx(epoch, 1))
		r.KeepReplaced()
		r.must(r.Install(zx(epoch+1, 0), r.want.Digest(), r.want.body))
		if epoch > wholes-maxWholeSets {
			want = append(want, zx(epoch, 1))
		}
	}
	for n := int64(1); n <= cuts; n++ {
		r.append(zx(wholes+n, 1))
		r.must(r.Truncate(zx(wholes+1, 0)))
		if n > cuts-maxCutSets {
			want = append(want, zx(wholes+n, 1))
		}
	}
	if got := r.keptTxns(); !slices.Equal(got, want) {
		t.Errorf("kept %v, want %v", got, want)
	}
}
