package backup

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/feed"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestFeedInGoResumesExactlyThroughAKilledMember(t *testing.T) {
	t.Parallel()
	e, leader := start(t, cluster.Zooid.Times(3), nil)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	user, password, _ := strings.Cut(super, ":")
	opts := feed.Options{Digest: &client.Credentials{User: user, Password: password}}
	open := func(s *cluster.Server, after int64) *feed.Feed {
		opening, opened := context.WithCancel(ctx)
		defer opened()
		f, err := feed.Open(opening, s.SpareAddr(0), "/app", after, opts)
		harness.Check(t, err)
		t.Cleanup(f.Close)
		return f
	}
	next := func(f *feed.Feed) feed.Txn {
		for {
			txn, err := f.Next(ctx)
			harness.Check(t, err)
			if len(txn.Changes) > 0 {
				return txn
			}
		}
	}
	wantError := func(got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}

	c := login(t, leader)
	c.OK(create("/app", ""))
	f := open(leader, feed.Now)
	begin, err := f.Next(ctx)
	if err != nil || len(begin.Changes) > 0 || begin.Zxid <= 0 {
		t.Fatalf("the feed begins with %+v and %v", begin, err)
	}
	var zxids []int64
	write := func(c *harness.Client) {
		for range 20 {
			n := fmt.Sprint(len(zxids))
			zxids = append(zxids, c.OK(rawclient.Multi(create("/app/"+n, ""), create("/other"+n, ""), setData("/app", "\xff"+n))).Zxid)
		}
	}
	read := func(f *feed.Feed, from, to int) {
		t.Helper()
		for i := from; i < to; i++ {
			txn := next(f)
			set := feed.Change{Op: feed.Set, Path: "/app", Data: fmt.Append([]byte{0xff}, i), Version: int32(i + 1)}
			if txn.Zxid != zxids[i] || len(txn.Changes) != 2 || txn.Changes[0].Path != fmt.Sprint("/app/", i) || !reflect.DeepEqual(txn.Changes[1], set) {
				t.Fatalf("write %d at %#x shows as %+v", i, zxids[i], txn)
			}
		}
	}
	write(c)
	read(f, 0, 10)
	over, end := context.WithCancel(ctx)
	end()
	_, err = f.Next(over)
	wantError(err, context.Canceled)

	leader.Kill()
	survivor := e.Leader()
	c = login(t, survivor)
	write(c)
	read(f, 10, 40)
	read(open(survivor, zxids[14]), 15, 40)
	read(open(survivor, begin.Zxid), 0, 40)

	c.OK(rawclient.Create("/app/lock", nil, wire.Ephemeral), rawclient.CloseSession())
	created, deleted := next(f), next(f)
	if !created.Changes[0].Ephemeral || deleted.Changes[0].Op != feed.Delete || created.Session == 0 || created.Session != deleted.Session || created.Time.IsZero() {
		t.Errorf("an ephemeral node shows as %+v and %+v", created, deleted)
	}
	f.Close()
	_, err = f.Next(ctx)
	wantError(err, client.ErrWatchEnded)

	harness.Check(t, leader.Start())
	e.Leader()
	admin := survivor.SpareAddr(0)
	_, err = feed.Open(ctx, admin, "/app", 0x7700000001, opts)
	wantError(err, feed.ErrGone)
	_, err = feed.Open(ctx, admin, "/app", feed.Now, feed.Options{})
	wantError(err, client.ErrNoAuth)
	_, err = feed.Open(ctx, admin, "app", feed.Now, opts)
	wantError(err, client.ErrBadArguments)
}
