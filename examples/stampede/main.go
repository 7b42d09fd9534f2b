// Stampede starts 50 processes that miss the same key of a cache at once. With
// recipes.Once, one of them pays for the fetch.
//
//	go run ./examples/stampede
//
// It starts a server of its own. The cache is a temporary directory.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/recipes"
	"github.com/zooid/zooid/zooidtest"
)

const processes = 50

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var err error
	switch {
	case len(os.Args) == 1:
		err = stampede(ctx)
	case len(os.Args) == 4 && os.Args[1] == "worker":
		err = work(ctx, os.Args[2], os.Args[3])
	default:
		err = errors.New("stampede takes no arguments")
	}
	if err != nil {
		log.Fatal(err)
	}
}

// work is the body of one worker process. It gets the value from the cache or fetches it,
// and prints it.
func work(ctx context.Context, servers, dir string) error {
	c, err := client.Connect(ctx, servers, client.Options{})
	if err != nil {
		return err
	}
	defer c.Close()

	entry, first := filepath.Join(dir, "forecast"), true
	lookup := func(context.Context) ([]byte, bool, error) {
		value, err := os.ReadFile(entry)
		if !errors.Is(err, fs.ErrNotExist) {
			return value, err == nil, err
		}
		if !first {
			return nil, false, nil
		}
		// Wait until every worker has missed, so that the worst case always happens. The
		// parent then closes our standard input.
		first = false
		fmt.Println("missed")
		_, err = io.Copy(io.Discard, os.Stdin)
		return nil, false, err
	}
	fetch := func(context.Context) ([]byte, error) {
		value, bill := []byte("sunny"), filepath.Join(dir, fmt.Sprint("bill-", os.Getpid()))
		time.Sleep(300 * time.Millisecond) // The source is slow.
		if err := os.WriteFile(bill, value, 0o600); err != nil {
			return nil, err
		}
		// A hard link appears atomically, so no reader sees a half-written entry.
		return value, os.Link(bill, entry)
	}

	value, err := recipes.NewOnce[[]byte](c, "/once/weather").Do(ctx, "forecast?city=Zürich", lookup, fetch)
	if err == nil {
		fmt.Printf("got %s\n", value)
	}
	return err
}

// stampede runs the workers, and reports what they printed and how many fetches they paid
// for. Each fetch leaves a bill-* file.
func stampede(ctx context.Context) error {
	server, err := zooidtest.Start(1)
	if err != nil {
		return err
	}
	defer server.Close()
	dir, err := os.MkdirTemp("", "stampede")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	gate, open, err := os.Pipe()
	if err != nil {
		return err
	}
	defer gate.Close()

	var workers []*exec.Cmd
	var outputs []*bufio.Scanner
	for range processes {
		worker := exec.CommandContext(ctx, self, "worker", server.Addr(), dir)
		worker.Stdin, worker.Stderr = gate, os.Stderr
		output, err := worker.StdoutPipe()
		if err == nil {
			err = worker.Start()
		}
		if err != nil {
			return err
		}
		workers, outputs = append(workers, worker), append(outputs, bufio.NewScanner(output))
	}
	tally(outputs)
	err = open.Close()
	tally(outputs)
	for _, worker := range workers {
		err = errors.Join(err, worker.Wait())
	}
	bills, globErr := fs.Glob(os.DirFS(dir), "bill-*")
	fmt.Println("paid fetches:", len(bills))
	return errors.Join(err, globErr)
}

// tally reads one line from each worker, and prints how many workers gave each distinct
// line.
func tally(outputs []*bufio.Scanner) {
	counts := map[string]int{}
	for _, output := range outputs {
		if output.Scan() {
			counts[output.Text()]++
		}
	}
	for line, n := range counts {
		fmt.Println(n, "processes", line)
	}
}
