package txn

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// apacheCreate is what Apache logs for: session 1, cxid 1, create /a = hi.
func apacheCreate(t testing.TB) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(
		"0000000000000001 00000001 0000000100000001 00000000000003e8 00000001 00000002 2f61 00000002 6869 "+
			"00000001 0000001f 00000005 776f726c64 00000006 616e796f6e65 00 00000001 00000002 0000000125f7af37", " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestApacheRecord(t *testing.T) {
	want := Txn{
		Header: Header{1, 1, MakeZxid(1, 1), 1000, wire.OpCreate},
		Changes: []Change{{
			Type: wire.OpCreate, Path: []byte("/a"), Data: []byte("hi"), ACL: wire.WorldACL(wire.PermAll), Version: 1,
		}},
		Digest: 0x125f7af37, HasDigest: true,
	}
	var got Txn
	if err := got.Decode(apacheCreate(t)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("decoded %+v, %v; want %+v", got, err, want)
	}
	if b := want.Append(nil); !bytes.Equal(b, apacheCreate(t)) {
		t.Errorf("encoded %x", b)
	}
}

func TestOldForms(t *testing.T) {
	var got Txn
	create := apacheCreate(t)
	if err := got.Decode(create[:len(create)-16]); err != nil || got.Changes[0].Version != -1 {
		t.Errorf("create with no cversion: %+v, %v", got, err)
	}
	closing := Txn{Header: Header{Type: wire.OpCloseSession}, Changes: []Change{{Type: wire.OpCloseSession}}}
	header := closing.Append(nil)[:HeaderSize]
	if err := got.Decode(header); err != nil || got.HasDigest {
		t.Errorf("close with no body: %+v, %v", got, err)
	}
	for _, digest := range []uint64{0, 7, 0x125f7af37} {
		err := got.Decode(wire.AppendLong(wire.AppendInt(bytes.Clone(header), DigestVersion), int64(digest)))
		if err != nil || !got.HasDigest || got.Digest != digest || len(got.Changes[0].Paths) != 0 {
			t.Errorf("close with only digest %#x: %+v, %v", digest, got, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(apacheCreate(f))
	multi := Txn{Header: Header{Type: wire.OpMulti}, Changes: []Change{
		{Type: wire.OpCreateTTL, Path: []byte("/a"), ACL: wire.NewACL(), TTL: 5},
		{Type: wire.OpCheck, Path: []byte("/a"), Version: 1},
		{Type: wire.OpError, Code: wire.NoNode},
	}}
	f.Add(multi.Append(nil))
	f.Fuzz(func(t *testing.T, payload []byte) {
		var first, second Txn
		if first.Decode(payload) != nil {
			return
		}
		encoded := first.Append(nil)
		if err := second.Decode(encoded); err != nil || second.Header != first.Header || len(second.Changes) != len(first.Changes) {
			t.Fatalf("%x encodes again as %x, which reads %+v, %v", payload, encoded, second, err)
		}
	})
}
