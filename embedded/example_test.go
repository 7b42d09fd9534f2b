package embedded_test

import (
	"context"
	"fmt"
	"os"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/embedded"
)

func Example() {
	dir, err := os.MkdirTemp("", "example-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	ctx := context.Background()
	server, err := embedded.Start(ctx, embedded.Config{DataDir: dir})
	if err != nil {
		panic(err)
	}
	defer server.Close()
	c, err := server.Connect(ctx, client.Options{})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	path, _, err := c.Create(ctx, "/durable", []byte("yes"))
	fmt.Println(path, err)
	// Output: /durable <nil>
}
