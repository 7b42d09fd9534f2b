package zooidtest_test

import (
	"context"
	"errors"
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

// A write whose reply is lost has taken effect, so repeating it blindly would queue the job twice.
func ExampleProxy_DropReply() {
	e, err := zooidtest.Start(1)
	if err != nil {
		panic(err)
	}
	defer e.Close()
	proxy := e.NewProxy()

	ctx := context.Background()
	c, err := client.Connect(ctx, proxy.Addr(), client.Options{})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	if _, _, err := c.Create(ctx, "/jobs", nil); err != nil {
		panic(err)
	}

	proxy.DropReply("/jobs")
	_, _, err = c.Create(ctx, "/jobs/job-", nil, client.Sequential())
	fmt.Println(errors.Is(err, client.ErrOutcomeUnknown))
	jobs, _, err := c.Children(ctx, "/jobs")
	fmt.Println(jobs, err)
	// Output:
	// true
	// [job-0000000000] <nil>
}
