package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const (
	// quietVariable names the environment variable that makes this program act as the quiet
	// clients. It holds their server's address.
	quietVariable = "ZOOID_BENCH_QUIET"
	// The quiet reader reads 20 KB from quietRead, and the quiet writer sets quietWritten.
	quietRead, quietWritten = "/quiet-read", "/quiet-written"
	quietPause              = 5 * time.Millisecond
	// quietTimeout is their session timeout. Like real clients, they give up on a connection that
	// has been silent for two thirds of it.
	quietTimeout = 10 * time.Second
)

// A quietResult is what the quiet clients have seen.
type quietResult struct {
	// ReadP99 and WriteP99 are the 99th percentiles of the two clients' waits.
	ReadP99, WriteP99, Longest time.Duration
	Disconnects, Elections     int
}

// startQuietClients starts a reader and a writer that each send one request at a time. They run in
// a process of their own, where they do not queue for the Go scheduler behind the unfriendly clients.
func startQuietClients(addr string) (stop func() (quietResult, error), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), quietVariable+"="+addr), os.Stderr
	in, err1 := cmd.StdinPipe()
	out, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2, cmd.Start()); err != nil {
		return nil, err
	}
	output := bufio.NewReader(out)
	if _, err := output.ReadString('\n'); err != nil {
		return nil, fmt.Errorf("the quiet clients did not start: %w", errors.Join(err, cmd.Wait()))
	}
	return func() (result quietResult, err error) {
		return result, errors.Join(in.Close(), json.NewDecoder(output).Decode(&result), cmd.Wait())
	}, nil
}

// actAsQuietClients returns at once unless startQuietClients has started this process. Then it
// runs the clients until its standard input ends, prints their result, and exits.
func actAsQuietClients() {
	addr := os.Getenv(quietVariable)
	if addr == "" {
		return
	}
	reader := quietClient{addr: addr, request: rawclient.GetData(quietRead, false)}
	writer := quietClient{addr: addr, request: rawclient.SetData(quietWritten, []byte("x"), rawclient.AnyVersion)}
	if !reader.call() || !writer.call() {
		os.Exit(1)
	}
	fmt.Println("ready")
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { reader.run(ctx) })
	running.Go(func() { writer.run(ctx) })
	_, _ = io.Copy(io.Discard, os.Stdin)
	stop()
	running.Wait()
	_ = json.NewEncoder(os.Stdout).Encode(quietResult{
		ReadP99: reader.percentile(99), WriteP99: writer.percentile(99), Longest: max(reader.percentile(100), writer.percentile(100)),
		Disconnects: reader.disconnects + writer.disconnects, Elections: writer.elections,
	})
	os.Exit(0)
}

type quietClient struct {
	addr    string
	request rawclient.Request
	conn    *rawclient.Conn

	waits                  []time.Duration
	epoch                  int64
	disconnects, elections int
}

func (q *quietClient) run(ctx context.Context) {
	for first := true; first || ctx.Err() == nil; first = false {
		began := time.Now()
		for !q.call() && ctx.Err() == nil {
			time.Sleep(quietPause)
		}
		q.waits = append(q.waits, time.Since(began))
		time.Sleep(quietPause)
	}
}

// call sends the request once, on a new connection if need be, and reports whether it succeeded.
func (q *quietClient) call() bool {
	if q.conn == nil {
		conn, err := rawclient.Dial(q.addr, rawclient.NewSession(quietTimeout))
		if err != nil {
			return false
		}
		q.conn, conn.Patience = conn, quietTimeout*2/3
	}
	replies, err := q.conn.Do(q.request)
	if err != nil || replies[0].Code != wire.OK {
		q.conn.Close()
		q.conn, q.disconnects = nil, q.disconnects+1
		return false
	}
	epoch := txn.Zxid(replies[0].Zxid).Epoch()
	if epoch != q.epoch && len(q.waits) > 0 {
		q.elections++
	}
	q.epoch = epoch
	return true
}

func (q *quietClient) percentile(percent int) time.Duration {
	slices.Sort(q.waits)
	return q.waits[min(len(q.waits)*percent/100, len(q.waits)-1)]
}
