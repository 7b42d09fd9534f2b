package feed_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/feed"
)

// This prints every change below /app, and opens the feed again after an outage of the whole ensemble.
func Example() {
	ctx := context.Background()
	opts := feed.Options{Digest: &client.Credentials{User: "super", Password: os.Getenv("PASSWORD")}}
	position := feed.Now // or the zxid that an earlier run has stored
	follow := func() error {
		f, err := feed.Open(ctx, "zk1:8080,zk2:8080,zk3:8080", "/app", position, opts)
		if err != nil {
			return err
		}
		defer f.Close()
		for {
			txn, err := f.Next(ctx)
			if err != nil {
				return err
			}
			for _, c := range txn.Changes {
				fmt.Printf("%s %s %q\n", c.Op, c.Path, c.Data)
			}
			position = txn.Zxid // store it together with the effects of the changes
		}
	}
	for {
		switch err := follow(); {
		case errors.Is(err, client.ErrConnectionLost):
			log.Print(err)
			time.Sleep(time.Second)
		case errors.Is(err, feed.ErrGone):
			log.Fatal("read the subtree afresh: ", err)
		default:
			log.Fatal(err)
		}
	}
}
