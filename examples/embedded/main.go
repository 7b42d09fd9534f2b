// Embedded is a service of three processes that elects a leader with no outside server. Each
// process holds one member of a ZooKeeper ensemble. Run these in three terminals:
//
//	go run ./examples/embedded -id 1
//	go run ./examples/embedded -id 2
//	go run ./examples/embedded -id 3
//
// One of them prints that it leads. Once all have joined, stop or kill that one, and another takes over.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/embedded"
	"github.com/zooid/zooid/recipes"
)

func main() {
	id := flag.Int64("id", 0, "which process this is: 1, 2 or 3")
	dir := flag.String("dir", "embedded-data", "the directory under which each process keeps its data")
	port := flag.Int("port", 7100, "the first of the six ports on which the members talk")
	flag.Parse()

	cfg := embedded.Config{
		ID:      *id,
		DataDir: filepath.Join(*dir, fmt.Sprint(*id)),
		Log:     slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	// On three machines, each member would also have a Host.
	for i := range 3 {
		cfg.Members = append(cfg.Members, embedded.Member{ID: int64(i + 1), QuorumPort: *port + 2*i, ElectionPort: *port + 2*i + 1})
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, cfg); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run takes part in the election until ctx ends or this process's member fails.
func run(ctx context.Context, cfg embedded.Config) error {
	server, err := embedded.Start(ctx, cfg)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		<-server.Done()
		cancel()
	}()
	if err = campaign(ctx, server, fmt.Sprint("process ", cfg.ID)); ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, server.Close())
}

func campaign(ctx context.Context, server *embedded.Server, name string) error {
	// Connect waits until two of the three processes run. A killed leader is replaced once its
	// session has timed out.
	c, err := server.Connect(ctx, client.Options{SessionTimeout: 3 * time.Second})
	if err != nil {
		return err
	}
	defer c.Close()
	fmt.Println(name, "has joined")
	return recipes.NewElection(c, "/service/leader").Lead(ctx, name, func(ctx context.Context, token int64) error {
		fmt.Println(name, "leads with token", token)
		<-ctx.Done() // The leader's work goes here, and must end with ctx.
		fmt.Println(name, "no longer leads")
		return nil
	})
}
