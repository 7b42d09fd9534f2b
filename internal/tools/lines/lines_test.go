package lines

import (
	"bufio"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// Read a byte at a time, a scanner that searched the whole line after each read would look at
// eight million million bytes here, and the test would time out.
func TestLongLinesInSmallPieces(t *testing.T) {
	long := strings.Repeat("x", 4<<20)
	scanner := NewScanner(iotest.OneByteReader(strings.NewReader("\ufeffa\r\n\n"+long+"\nb")), 2*len(long))
	var got []string
	for scanner.Scan() {
		got = append(got, scanner.Text())
	}
	if scanner.Err() != nil || !slices.Equal(got, []string{"a", "", long, "b"}) {
		t.Errorf("got %d lines, and the error %v", len(got), scanner.Err())
	}
}

func TestLineAboveTheLimit(t *testing.T) {
	scanner := NewScanner(strings.NewReader(strings.Repeat("x", 100<<10)+"\n"), 64<<10)
	if scanner.Scan() || !errors.Is(scanner.Err(), bufio.ErrTooLong) {
		t.Errorf("the error is %v", scanner.Err())
	}
}
