package subtree_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/tools/subtree"
	"github.com/zooid/zooid/zooidtest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A link is a proxy for a client. It counts the requests, and delays each without holding up the next.
type link struct {
	delay    time.Duration
	requests atomic.Int64
	// plain makes the link rename the node of the feature flags in each request, which hides them.
	plain bool
}

func (l *link) dial(ctx context.Context, network, address string) (net.Conn, error) {
	server, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	type frame struct {
		bytes []byte
		due   time.Time
	}
	near, far := net.Pipe()
	frames := make(chan frame, 1<<14)
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, server)
	}()
	go func() {
		defer server.Close()
		for f := range frames {
			<-time.After(time.Until(f.due))
			_, _ = server.Write(f.bytes)
		}
	}()
	go func() {
		defer close(frames)
		for buf, rest := make([]byte, 1<<20), []byte(nil); ; {
			n, err := far.Read(buf)
			if err != nil {
				return
			}
			sent := slices.Clone(buf[:n])
			if l.plain {
				sent = []byte(strings.ReplaceAll(string(sent), "feature_flags", "feature_flagz"))
			}
			for rest = append(rest, sent...); len(rest) >= 12 && len(rest) >= 4+int(binary.BigEndian.Uint32(rest)); {
				if wire.Op(binary.BigEndian.Uint32(rest[8:])) != wire.OpPing {
					l.requests.Add(1)
				}
				rest = rest[4+binary.BigEndian.Uint32(rest):]
			}
			frames <- frame{sent, time.Now().Add(l.delay)}
		}
	}()
	return near, nil
}

func (l *link) connect(t testing.TB, servers string) *client.Client {
	c, err := client.Connect(t.Context(), servers, client.Options{Dial: l.dial})
	check(t, err)
	t.Cleanup(func() { c.Close() })
	l.requests.Store(0)
	return c
}

// grow creates a tree whose levels have the given numbers of children, and returns its size.
func grow(t testing.TB, c *client.Client, root string, fans ...int) int {
	ops, level := []client.Op{client.CreateOp(root, nil)}, []string{root}
	for _, fan := range fans {
		var next []string
		for _, parent := range level {
			for i := range fan {
				path := fmt.Sprintf("%s/%d", parent, i)
				next, ops = append(next, path), append(ops, client.CreateOp(path, []byte(path)))
			}
		}
		level = next
	}
	for batch := range slices.Chunk(ops, 500) {
		_, err := c.Multi(t.Context(), batch...)
		check(t, err)
	}
	return len(ops)
}

func restrict(t *testing.T, c *client.Client, path string, perms client.Perm) {
	_, err := c.SetACL(t.Context(), path, []client.ACL{{Scheme: "world", ID: "anyone", Perms: perms}}, client.AnyVersion)
	check(t, err)
}

func walk(t testing.TB, c *client.Client, root string, depth int) (nodes []subtree.Node) {
	check(t, subtree.Walk(t.Context(), c, root, depth, func(n subtree.Node) error {
		nodes = append(nodes, n)
		return nil
	}))
	return nodes
}

func TestWalkFindsTheSameWithFewerRequests(t *testing.T) {
	e := zooidtest.NewServer(t, "zooid.keeper=true")
	admin := e.Client(t)
	size := grow(t, admin, "/open", 3, 500)
	grow(t, admin, "/mixed", 3, 3, 3)
	restrict(t, admin, "/mixed/1", client.PermAdmin)
	restrict(t, admin, "/mixed/2/0/1", client.PermAdmin)
	_, err := admin.Set(t.Context(), "/mixed/0/0/0", make([]byte, 1_048_000), client.AnyVersion)
	check(t, err)
	with, without := new(link), &link{plain: true}
	fast, slow := with.connect(t, e.Addr()), without.connect(t, e.Addr())
	walk(t, fast, "/open", subtree.AnyDepth)
	walk(t, slow, "/open", subtree.AnyDepth)
	if a, b := with.requests.Load(), without.requests.Load(); a != 5 || b != int64(size)+1 {
		t.Errorf("%d requests with the features, and %d without", a, b)
	}
	for _, root := range []string{"/", "/mixed", "/mixed/1", "/open/0/0"} {
		for depth := subtree.AnyDepth; depth < 4; depth++ {
			if !reflect.DeepEqual(walk(t, fast, root, depth), walk(t, slow, root, depth)) {
				t.Errorf("the walks of %s to depth %d differ", root, depth)
			}
		}
	}
	var a, b strings.Builder
	for c, to := range map[*client.Client]io.Writer{fast: &a, slow: &b} {
		_, err := subtree.Export(t.Context(), c, "/mixed/0", to, subtree.ExportOptions{Progress: func() {}})
		check(t, err)
	}
	if a.String() != b.String() {
		t.Error("the exports differ")
	}
}

func TestDeleteIsOneTxnWhereItCanBe(t *testing.T) {
	for _, keeper := range []bool{false, true} {
		e := zooidtest.NewServer(t, fmt.Sprint("zooid.keeper=", keeper))
		grow(t, e.Client(t), "/app")
		c := new(link).connect(t, e.Addr()+"/app")
		for _, tc := range []struct {
			root, readOnly string
			fans           []int
			atomic         bool
		}{
			{"/small", "", []int{3, 3}, true},
			{"/largest", "", []int{99, 100}, true},
			{"/larger", "", []int{100, 99}, false},
			{"/" + strings.Repeat("long", 200), "", []int{3000}, false},
			{"/guarded", "/guarded/1", []int{3}, false},
		} {
			if !keeper && tc.fans[0] > 3 {
				continue
			}
			size, deleted := grow(t, c, tc.root, tc.fans...), 0
			if tc.readOnly != "" {
				restrict(t, c, tc.readOnly, client.PermRead)
			}
			before, err := c.Set(t.Context(), "/", nil, client.AnyVersion)
			check(t, err)
			check(t, subtree.Delete(t.Context(), c, tc.root, func() { deleted++ }))
			_, after, err := c.Exists(t.Context(), "/")
			check(t, err)
			if txns := after.Pzxid - before.Mzxid; deleted != size || after.NumChildren != 0 || (txns == 1) != (keeper && tc.atomic) {
				t.Errorf("keeper=%v, %.10s: deleted %d of %d nodes in %d txns", keeper, tc.root, deleted, size, txns)
			}
		}
		if err := subtree.Delete(t.Context(), c, "/small", func() { t.Error("a missing node was counted") }); !errors.Is(err, client.ErrNoNode) {
			t.Errorf("keeper=%v, a missing node: %v", keeper, err)
		}
	}
}

func BenchmarkSubtree(b *testing.B) {
	for _, keeper := range []bool{false, true} {
		e := zooidtest.NewServer(b, fmt.Sprint("zooid.keeper=", keeper))
		admin := e.Client(b)
		for _, shape := range [][]int{{9999}, {3, 3, 3, 3, 3, 3, 3, 3}} {
			for _, delay := range []time.Duration{0, 5 * time.Millisecond} {
				b.Run(fmt.Sprintf("keeper=%v/levels=%d/delay=%v", keeper, len(shape), delay), func(b *testing.B) {
					grow(b, admin, "/t", shape...)
					measure := func(name string, run func(*client.Client) error) {
						l := &link{delay: delay}
						c, began := l.connect(b, e.Addr()), time.Now()
						check(b, run(c))
						b.ReportMetric(float64(time.Since(began).Milliseconds()), name+"-ms")
						b.ReportMetric(float64(l.requests.Load()), name+"-requests")
					}
					measure("walk", func(c *client.Client) error { walk(b, c, "/t", subtree.AnyDepth); return nil })
					measure("export", func(c *client.Client) error {
						_, err := subtree.Export(b.Context(), c, "/t", io.Discard, subtree.ExportOptions{Progress: func() {}})
						return err
					})
					measure("delete", func(c *client.Client) error { return subtree.Delete(b.Context(), c, "/t", func() {}) })
				})
			}
		}
	}
}
