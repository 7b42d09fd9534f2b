package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestLayouts(t *testing.T) {
	stat := Stat{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
	hello := Hello{LastZxid: 1, Timeout: 2, Session: 3, Password: []byte{4}}
	newer := hello
	newer.HasReadOnly = true
	create := Write{Op: OpCreateTTL, Path: []byte("/a"), ACL: WorldACL(PermAll), Mode: TTL, TTL: 9}
	for _, tc := range []struct {
		name string
		got  []byte
		want string
	}{
		{"stat", stat.Append(nil), "0000000000000001 0000000000000002 0000000000000003 0000000000000004" +
			"00000005 00000006 00000007 0000000000000008 00000009 0000000a 000000000000000b"},
		{"client hello", hello.AppendClient(nil), "0000001d 00000000 0000000000000001 00000002 0000000000000003 00000001 04"},
		{"server hello", newer.AppendServer(nil), "00000016 00000000 00000002 0000000000000003 00000001 04 00"},
		{"event", AppendEvent(nil, 7, NodeDeleted, []byte("/a")), "0000001e ffffffff 0000000000000007 00000000 00000002 00000003 00000002 2f61"},
		{"multi end", AppendMultiEnd(nil), "ffffffff 01 ffffffff"},
		{"createTTL", create.Append(nil), "00000002 2f61 ffffffff 00000001 0000001f 00000005 776f726c64 00000006 616e796f6e65" +
			"00000005 0000000000000009"},
	} {
		if !bytes.Equal(tc.got, unhex(t, tc.want)) {
			t.Errorf("%s is %x, want %s", tc.name, tc.got, tc.want)
		}
	}
	if r := NewReader(stat.Append(nil)); r.Stat() != stat {
		t.Error("a Stat is read back differently")
	}
	for _, h := range []Hello{hello, newer} {
		if r := NewReader(h.AppendClient(nil)[4:]); !reflect.DeepEqual(r.ClientHello(), h) {
			t.Errorf("%+v is read back differently", h)
		}
	}
}

func TestLengthsAreCheckedBeforeUse(t *testing.T) {
	readers := map[string]func(*Reader){
		"buf":  func(r *Reader) { r.Buf() },
		"list": func(r *Reader) { r.Bufs() },
		"ACL":  func(r *Reader) { r.ACL() },
	}
	for input, want := range map[string]error{
		"ffffffff": nil, "00000000": nil,
		"fffffffe": ErrMalformed, "80000000": ErrMalformed,
		"000000": ErrShort, "00000002 00": ErrShort, "7fffffff 00000000": ErrShort,
	} {
		for name, read := range readers {
			r := NewReader(unhex(t, input))
			read(&r)
			if !errors.Is(r.Err(), want) {
				t.Errorf("%s from %s: %v, want %v", name, input, r.Err(), want)
			}
		}
	}
}

func sampleWrites() []Write {
	path, open := []byte("/a"), WorldACL(PermAll)
	return []Write{
		{Op: OpCreate, Path: path, Data: nil, ACL: open, TTL: -1},
		{Op: OpCreate2, Path: path, Data: []byte{}, ACL: open, Mode: EphemeralSequential, TTL: -1},
		{Op: OpCreateContainer, Path: path, Data: path, ACL: open, Mode: Container, TTL: -1},
		{Op: OpCreateTTL, Path: path, ACL: open, Mode: TTL, TTL: 5},
		{Op: OpSetData, Path: path, Data: path, Version: 3, TTL: -1},
		{Op: OpSetACL, Path: path, ACL: open, Version: -1, TTL: -1},
		{Op: OpDelete, Path: path, Version: 1, TTL: -1},
	}
}

func TestWritesKeepNullAndEmptyApart(t *testing.T) {
	for _, w := range sampleWrites() {
		r := NewReader(w.Append(nil))
		if got := r.Write(w.Op); !reflect.DeepEqual(got, w) || r.Err() != nil || len(r.Rest()) > 0 {
			t.Errorf("%+v is read back as %+v, %v", w, got, r.Err())
		}
	}
}

func multi(writes ...Write) (b []byte) {
	for _, w := range writes {
		b = w.Append(AppendMultiHeader(b, w.Op, -1))
	}
	return AppendMultiEnd(b)
}

// wellFormed reports whether Apache can decode the request.
func wellFormed(op Op, body []byte) bool { return DialectOf(op, body) == Apache }

func TestOnlyWholeRequestsAreWellFormed(t *testing.T) {
	check := Write{Op: OpCheck, Path: []byte("/a")}
	bodies := map[Op][]byte{OpMulti: multi(sampleWrites()[0], check), OpSync: AppendString(nil, "/a")}
	for _, w := range sampleWrites() {
		bodies[w.Op] = w.Append(nil)
	}
	for op, body := range bodies {
		if !wellFormed(op, body) || !wellFormed(op, append(body, 0xff)) {
			t.Errorf("op %d is refused, with or without a byte after it", op)
		}
		for n := range len(body) {
			if wellFormed(op, body[:n]) {
				t.Errorf("op %d passes with %d of %d bytes", op, n, len(body))
			}
		}
	}
	if wellFormed(OpCheck, check.Append(nil)) {
		t.Error("a check passes outside a multi")
	}
	open := WorldACL(PermAll)
	for _, w := range []Write{
		{Op: OpSetACL, ACL: open}, {Op: OpGetData}, {Op: OpMulti}, {Op: OpCreate, ACL: open, Mode: 7},
		{Op: OpCreate, ACL: open, Mode: TTL},
	} {
		if wellFormed(OpMulti, multi(check, w)) {
			t.Errorf("a multi passes with %+v", w)
		}
	}
}

func TestValidPath(t *testing.T) {
	for _, path := range []string{"/", "/a/b", "/...", "/.a/b.", "/ ", "/~\u00a0\ud7ff\uf900\uffef"} {
		if !ValidPath([]byte(path)) {
			t.Errorf("%+q is refused", path)
		}
	}
	for _, path := range []string{
		"", "a", "/a/", "//", "/a//b", "/.", "/a/../b", "/\x00", "/\x1f", "/\x7f", "/\u009f",
		"/\ue000", "/\uf8ff", "/\ufff0", "/\U0001f600", "/\xff", "/\xc3", "/\xed\xa0\x80",
	} {
		if ValidPath([]byte(path)) {
			t.Errorf("%+q passes", path)
		}
	}
}

func TestSplitPath(t *testing.T) {
	for path, want := range map[string]string{"/": "/ ", "/a": "/ a", "/a/b": "/a b", "/a/": "/a ", "a": " a"} {
		if parent, name := SplitPath([]byte(path)); string(parent)+" "+string(name) != want {
			t.Errorf("%q splits into %q and %q", path, parent, name)
		}
	}
}
