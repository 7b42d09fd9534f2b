package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// pester is one unfriendly client. It sends `round`, which holds `replies` requests, as its habit
// says, and counts and drops what comes back. It returns when the socket fails or is closed.
func pester(ctx context.Context, sock net.Conn, h habit, round []byte, replies int, answered *atomic.Int64) error {
	if err := sock.SetDeadline(time.Time{}); err != nil {
		return err
	}
	// Each element of this channel asks for one more round.
	due := make(chan struct{}, h.depth)
	for range h.depth {
		due <- struct{}{}
	}
	defer close(due)
	go func() {
		out := bufio.NewWriterSize(sock, 16<<10)
		for range due {
			// A failed write is noticed by the reader.
			if _, _ = out.Write(round); len(due) == 0 {
				_ = out.Flush()
			}
		}
	}()
	if h.rate < 0 {
		<-ctx.Done()
		return nil
	}
	var from io.Reader = sock
	if h.rate > 0 {
		from = &slowReader{ctx: ctx, from: sock, rate: h.rate, began: time.Now()}
	}
	in := bufio.NewReaderSize(from, 128<<10)
	for got := 0; ; answered.Add(1) {
		head, err := in.Peek(8)
		if err != nil {
			return err
		}
		isReply := int32(binary.BigEndian.Uint32(head[4:])) != wire.XidEvent
		if _, err := in.Discard(4 + int(binary.BigEndian.Uint32(head))); err != nil {
			return err
		}
		if isReply && !h.once {
			if got++; got%replies == 0 {
				due <- struct{}{}
			}
		}
	}
}

// A slowReader reads steadily, at a given number of bytes a second.
type slowReader struct {
	ctx        context.Context
	from       io.Reader
	rate, read int
	began      time.Time
}

func (r *slowReader) Read(p []byte) (int, error) {
	pace.Sleep(r.ctx, time.Duration(r.read)*time.Second/time.Duration(r.rate)-time.Since(r.began))
	n, err := r.from.Read(p[:min(len(p), r.rate/20)])
	r.read += n
	return n, err
}
