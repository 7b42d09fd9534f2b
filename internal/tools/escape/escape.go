// Package escape keeps users' text from acting on a terminal.
package escape

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Writer spells out all that is not graphic, but for newlines and tabs. It does so
// as JSON does, so that JSON stays valid. A character must not span two writes.
type Writer struct{ To io.Writer }

func (w Writer) Write(text []byte) (int, error) {
	out := make([]byte, 0, len(text))
	for rest := text; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\x%02x`, rest[0])
		case r == '\n' || r == '\t' || unicode.IsGraphic(r):
			out = append(out, rest[:size]...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
		rest = rest[size:]
	}
	if _, err := w.To.Write(out); err != nil {
		return 0, err
	}
	return len(text), nil
}
