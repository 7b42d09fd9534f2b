// Package lines reads a file of text that a user supplies, line by line. It takes time in
// proportion to the file's size, however long the lines are.
package lines

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewScanner returns a scanner of lines of at most `longest` bytes. The text is UTF-8, unless it
// begins with the byte order mark of UTF-16.
func NewScanner(from io.Reader, longest int) *bufio.Scanner {
	scanner := bufio.NewScanner(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, longest)
	// After each read, the scanner offers the whole unfinished line again. Searching all of it each
	// time would take seconds for a line of some megabytes.
	searched := 0
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	return scanner
}
