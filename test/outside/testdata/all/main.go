package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/embedded"
	"github.com/zooid/zooid/recipes"
	"github.com/zooid/zooid/zooidtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	server := must(embedded.Start(ctx, embedded.Config{DataDir: os.Args[1]}))
	defer server.Close()
	c := must(server.Connect(ctx, client.Options{}))
	defer c.Close()
	election := recipes.NewElection(c, "/leader")
	err := election.Lead(ctx, "outsider", func(ctx context.Context, _ int64) error {
		fmt.Println("leader:", must(election.Leader(ctx)))
		return nil
	})
	fmt.Println("resigned:", err)

	e := must(zooidtest.Start(1))
	defer e.Close()
	proxy := e.NewProxy()
	unlucky := must(client.Connect(ctx, proxy.Addr(), client.Options{}))
	defer unlucky.Close()
	proxy.DropReply("/a")
	_, _, err = unlucky.Create(ctx, "/a", nil)
	fmt.Println("unknown:", errors.Is(err, client.ErrOutcomeUnknown))
}
