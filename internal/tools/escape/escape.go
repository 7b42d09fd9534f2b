// Package escape makes untrusted text, such as node names and values, safe to print on a
// terminal. The caller decides whether its output is a terminal.
package escape

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Writer escapes every character that is not graphic, except newlines and tabs, and writes
// the result to the writer in the field To. It uses JSON's \uXXXX form, so JSON output stays
// valid. A byte that is not valid UTF-8 becomes \xXX, so a character must not be split
// between two writes.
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
