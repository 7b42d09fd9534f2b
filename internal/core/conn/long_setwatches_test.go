package conn

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
)

func TestLongSetWatchesIsAnsweredOnceHoweverItArrives(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 10 {
		fields, watches, size := []any{int64(0), 0}, 0, 0
		for list := range 4 {
			// The last list is empty half of the time. The list of child watches is always
			// empty, because a child watch on a missing node would fire at once.
			var paths []any
			for list != 1 && (list == 0 && size <= maxFrame || rng.IntN(2) == 0) {
				path := fmt.Sprintf("/%d%s", watches, strings.Repeat("x", rng.IntN(1<<rng.IntN(15))))
				paths, watches, size = append(paths, path), watches+1, size+len(path)
			}
			fields = append(append(fields, len(paths)), paths...)
		}
		s := newServer(t)
		c := s.connect()
		for part := range slices.Chunk(slices.Concat(frame(-8, wire.OpSetWatches2, fields...), ping()), 1+rng.IntN(1<<rng.IntN(18))) {
			c.send(part)
		}
		c.want("-8@1 0", "-2@1 0")
		if got := s.Status().Watches; got != watches {
			t.Errorf("it has %d watches of %d", got, watches)
		}
	}
}

func TestMalformedLongSetWatchesEndsTheConnection(t *testing.T) {
	const length = maxFrame + 100
	for limit, start := range map[string][]byte{
		"malformed":      encode(length, -8, int(wire.OpSetWatches), int64(0), 0, 0, 0),
		"a malformed":    encode(length, -8, int(wire.OpSetWatches), int64(0), -1),
		"jute.maxbuffer": encode(length, -8, int(wire.OpSetWatches), int64(0), 1, maxFrame),
	} {
		s := newServer(t)
		c := s.connect()
		c.send(start)
		c.wantClosed(true)
		s.wantExceeded(limit)
	}
}
