package tcp

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"
)

func pair(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close(); far.Close() })
	return Wrap(near), Wrap(far)
}

func TestTryWriteStopsAtAFullSocketAndWriteGoesOn(t *testing.T) {
	near, far := pair(t)
	data := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	sent := 0
	for n := 1; n > 0; sent += n {
		n = TryWrite(near, data[sent:])
	}
	if sent == 0 || sent == len(data) {
		t.Fatalf("a socket that nobody reads took %d bytes", sent)
	}
	go func() {
		_, _ = near.Write(data[sent:])
		near.Close()
	}()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}

func TestADeadlineEndsARead(t *testing.T) {
	near, _ := pair(t)
	_ = near.SetDeadline(time.Now().Add(time.Millisecond))
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
