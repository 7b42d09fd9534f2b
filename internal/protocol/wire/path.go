package wire

import (
	"bytes"
	"unicode/utf8"
)

// ValidPath reports whether a node may have this path.
func ValidPath(path []byte) bool {
	if len(path) == 0 || path[0] != '/' {
		return false
	}
	if len(path) == 1 {
		return true
	}
	for name := range bytes.SplitSeq(path[1:], []byte{'/'}) {
		if !validName(name) {
			return false
		}
	}
	return true
}

func validName(name []byte) bool {
	if len(name) == 0 || string(name) == "." || string(name) == ".." {
		return false
	}
	for len(name) > 0 {
		// Apache checks UTF-16 code units and rejects surrogates, so every
		// character above U+FFFF is invalid. Malformed UTF-8 decodes as U+FFFD,
		// which is invalid too.
		c, size := utf8.DecodeRune(name)
		if c < 0x20 || c >= 0x7f && c <= 0x9f || c >= 0xd800 && c <= 0xf8ff || c >= 0xfff0 {
			return false
		}
		name = name[size:]
	}
	return true
}

// SplitPath cuts a path at its last slash. The parent of "/a" is "/". A path
// with no slash has a nil parent.
func SplitPath(path []byte) (parent, name []byte) {
	i := bytes.LastIndexByte(path, '/')
	if i < 0 {
		return nil, path
	}
	return path[:max(i, 1)], path[i+1:]
}
