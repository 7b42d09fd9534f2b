package zooidtest_test

import (
	"context"
	"fmt"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/zooidtest"
)

// In a test, call NewEnsemble and Ensemble.Client instead, which clean up when the test
// ends.
func ExampleStart() {
	e, err := zooidtest.Start(3)
	if err != nil {
		panic(err)
	}
	defer e.Close()
	e.Leader().Stop()

	ctx := context.Background()
	c, err := client.Connect(ctx, e.Addr(), client.Options{})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	path, _, err := c.Create(ctx, "/still-here", nil)
	fmt.Println(path, err)
	// Output: /still-here <nil>
}
