package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/storage/vfs/memfs"
)

const (
	snapDir = "/data/version-2/"
	logDir  = "/log/version-2/"
)

func zx(epoch int64, counter uint32) txn.Zxid { return txn.MakeZxid(epoch, counter) }

// span returns the zxids of one epoch with the counters from `first` to `last`,
// inclusive.
func span(epoch int64, first, last uint32) (zxids []txn.Zxid) {
	for n := first; n <= last; n++ {
		zxids = append(zxids, zx(epoch, n))
	}
	return zxids
}

func logPath(z txn.Zxid) string  { return logDir + fileName(logKind, z, "") }
func snapPath(z txn.Zxid) string { return snapDir + fileName(snapshotKind, z, "") }

// A ledger is a Sink whose state is the list of the zxids applied to it, so a
// test sees exactly which history was loaded.
type ledger []txn.Zxid

func (l *ledger) Begin(_ txn.Zxid, body io.Reader) error {
	*l = nil
	if body == nil {
		return nil
	}
	b, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	b, ok := bytes.CutSuffix(b, []byte(endMarker))
	if !ok || len(b)%8 != 0 {
		return errors.New("not a ledger")
	}
	for z := range slices.Chunk(b, 8) {
		*l = append(*l, txn.Zxid(binary.BigEndian.Uint64(z)))
	}
	return nil
}

func (l *ledger) Apply(t *txn.Txn) { *l = append(*l, t.Zxid) }

func (*ledger) DigestIsPortable() bool { return true }

func (l *ledger) Digest() (sum uint64) {
	for _, z := range *l {
		sum = sum*31 + uint64(z)
	}
	return sum
}

func (l *ledger) body(w io.Writer) error {
	var b []byte
	for _, z := range *l {
		b = binary.BigEndian.AppendUint64(b, uint64(z))
	}
	_, err := w.Write(append(b, endMarker...))
	return err
}

func (l *ledger) upTo(z txn.Zxid) *ledger {
	kept := slices.DeleteFunc(slices.Clone(*l), func(x txn.Zxid) bool { return x > z })
	return &kept
}

// extend adds one txn for each zxid, each with `size` bytes of data. It returns
// the encoded txns.
func (l *ledger) extend(size int, zxids ...txn.Zxid) (payloads [][]byte) {
	data := bytes.Repeat([]byte("x"), size)
	for _, z := range zxids {
		*l = append(*l, z)
		t := txn.Txn{
			Header:  txn.Header{Zxid: z, Type: wire.OpSetData},
			Changes: []txn.Change{{Type: wire.OpSetData, Path: []byte("/a"), Data: data}},
			Digest:  l.Digest(), HasDigest: true,
		}
		payloads = append(payloads, t.Append(nil))
	}
	return payloads
}

// encodeLog returns the bytes of a log file. It shares no code with logWriter,
// so that the tests check the format independently.
func encodeLog(payloads [][]byte) []byte {
	b := append([]byte("ZKLG\x00\x00\x00\x02"), make([]byte, 8)...)
	for _, p := range payloads {
		b = append(wire.AppendBuf(wire.AppendLong(b, int64(adler32.Checksum(p))), p), 'B')
	}
	return b
}

// A rig is a store on an in-memory file system, with the history that the store
// should hold.
type rig struct {
	*Store
	t    testing.TB
	fs   *memfs.FS
	opts Options
	want ledger
}

// dataSize makes most records cross a sector boundary.
const dataSize = 300

// newRig returns a loaded store with snapshot.0.
func newRig(t testing.TB, tweaks ...func(*Options)) *rig {
	r := emptyRig(t, tweaks...)
	r.load()
	r.snapshot(0)
	return r
}

func emptyRig(t testing.TB, tweaks ...func(*Options)) *rig {
	r := &rig{t: t, opts: Options{DataDir: "/data", LogDir: "/log", AutoCreate: true, Digests: true, PreAlloc: 1000}}
	for _, tweak := range tweaks {
		tweak(&r.opts)
	}
	return r.on(memfs.New())
}

// on returns a copy of the rig whose store is opened on fs, but not yet loaded.
func (r *rig) on(fs *memfs.FS) *rig {
	r.t.Helper()
	next := &rig{t: r.t, fs: fs, opts: r.opts, want: slices.Clone(r.want)}
	next.opts.FS = fs
	var err error
	next.Store, err = Open(next.opts)
	r.must(err)
	return next
}

func (r *rig) restart() *rig { return r.on(r.fs.Kill()) }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) append(zxids ...txn.Zxid) {
	r.t.Helper()
	r.must(r.Append(r.want.extend(dataSize, zxids...)))
}

// logOf puts the txns in a log of their own.
func (r *rig) logOf(zxids ...txn.Zxid) {
	r.t.Helper()
	r.append(zxids...)
	r.must(r.Roll())
}

func (r *rig) snapshot(z txn.Zxid) {
	r.t.Helper()
	at := r.want.upTo(z)
	r.must(r.WriteSnapshot(z, at.Digest(), at.body))
}

// load loads the store, and checks that the history equals r.want.
func (r *rig) load() Loaded {
	r.t.Helper()
	var got ledger
	loaded, err := r.Load(&got)
	r.must(err)
	if !slices.Equal(got, r.want) {
		r.t.Fatalf("loaded %v, want %v", got, r.want)
	}
	return loaded
}

// wantDamage checks that Load reports damage in the file at path, and changes
// no file.
func (r *rig) wantDamage(path string) DamageError {
	r.t.Helper()
	before := r.contents()
	var got ledger
	_, err := r.Load(&got)
	damage := asDamage(err)
	if damage == nil || damage.File != path {
		r.t.Fatalf("Load gave %d txns and error %v, want damage in %s", len(got), err, path)
	}
	r.wantContents(before)
	return *damage
}

func (r *rig) read(path string) []byte {
	r.t.Helper()
	f, size, err := r.dir.openSized(path)
	r.must(err)
	defer f.Close()
	b, err := io.ReadAll(io.NewSectionReader(f, 0, size))
	r.must(err)
	return b
}

func (r *rig) write(path string, b []byte) {
	r.t.Helper()
	r.must(r.dir.writeWhole(path+"~", path, func(f vfs.File) error {
		_, err := f.WriteAt(b, 0)
		return err
	}))
	r.must(r.dir.syncBoth())
}

func (r *rig) zero(path string, from, to int) {
	b := r.read(path)
	clear(b[from:to])
	r.write(path, b)
}

func (r *rig) contents() map[string]string {
	all := map[string]string{}
	for _, path := range r.fs.Names() {
		all[path] = string(r.read(path))
	}
	return all
}

func (r *rig) wantContents(want map[string]string) {
	r.t.Helper()
	if !maps.Equal(r.contents(), want) {
		r.t.Fatalf("the files changed: %v were %v", r.fs.Names(), slices.Sorted(maps.Keys(want)))
	}
}

func (r *rig) wantFiles(want ...string) {
	r.t.Helper()
	slices.Sort(want)
	if !slices.Equal(r.fs.Names(), want) {
		r.t.Fatalf("files are\n%s\nwant\n%s", strings.Join(r.fs.Names(), "\n"), strings.Join(want, "\n"))
	}
}

// recordAt returns the offset of record number i, counted from 0, in a log
// whose txns each have dataSize bytes of data.
func recordAt(i int) int {
	return len(encodeLog(new(ledger).extend(dataSize, make([]txn.Zxid, i)...)))
}

// follow acts as a follower that holds the history `want` up to the zxid
// c.Start. It applies the Catchup and returns the resulting history.
func follow(c *Catchup, want *ledger) (ledger, error) {
	defer c.Close()
	got := *want.upTo(c.Start)
	if c.Snapshot != nil {
		if err := got.Begin(c.Start, c.Snapshot); err != nil {
			return nil, fmt.Errorf("snapshot: %w", err)
		}
	}
	for {
		payload, err := c.Next()
		if errors.Is(err, io.EOF) {
			return got, nil
		}
		if err != nil {
			return got, err
		}
		got = append(got, txn.ZxidOf(payload))
	}
}
