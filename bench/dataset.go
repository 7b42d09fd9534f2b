package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const (
	root       = "/bench"
	pathDigits = 7
	// tagSize is the length of the tag: the first bytes of a znode's data, which hold the
	// znode's number.
	tagSize = 4
)

// A dataset describes the children of root: how many there are, and how many bytes of
// data each holds.
type dataset struct{ nodes, size int }

func nodePath(node int) string { return fmt.Sprintf("%s/%0*d", root, pathDigits, node) }

// value returns the data of the znode with the given number. Only the first bytes, which hold
// that number, differ between znodes, so the load generator can check every byte of a reply
// against one buffer that stays in the CPU cache.
func (d dataset) value(node int) []byte {
	data := make([]byte, d.size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // ChaCha8.Read cannot fail.
	return tag(data, node)
}

func tag(data []byte, node int) []byte {
	binary.BigEndian.PutUint32(data, uint32(node))
	return data
}

func (d dataset) create(addr string) error {
	return withSession(addr, func(conn *rawclient.Conn) error {
		if _, err := succeed(conn, rawclient.Create(root, nil, wire.Persistent)); err != nil {
			return err
		}
		data := d.value(0)
		return stream(conn, d.nodes, func(node int) rawclient.Request {
			return rawclient.Create(nodePath(node), tag(data, node), wire.Persistent)
		})
	})
}

// await waits until each server has caught up with its leader, and checks that the server then
// has every znode of the dataset.
func (d dataset) await(addrs []string) error {
	return onEach(addrs, func(conn *rawclient.Conn) error {
		replies, err := succeed(conn, rawclient.Exists(root, false))
		if err != nil {
			return err
		}
		if n := replies[0].Stat().NumChildren; int(n) != d.nodes {
			return fmt.Errorf("it has %d nodes, want %d", n, d.nodes)
		}
		return nil
	})
}

// audit checks that every server has applied exactly the given number of writes to the
// dataset.
func (d dataset) audit(addrs []string, writes int64) error {
	for _, addr := range addrs {
		if applied, err := d.applied(addr); err != nil || applied != writes {
			return errors.Join(fmt.Errorf("%s has applied %d writes, but %d were acknowledged", addr, applied, writes), err)
		}
	}
	return nil
}

func (d dataset) applied(addr string) (writes int64, err error) {
	requests := make([]rawclient.Request, d.nodes)
	for node := range requests {
		requests[node] = rawclient.Exists(nodePath(node), false)
	}
	err = onEach([]string{addr}, func(conn *rawclient.Conn) error {
		replies, err := succeed(conn, requests...)
		for _, f := range replies {
			writes += int64(f.Stat().Version)
		}
		return err
	})
	return writes, err
}

// onEach opens a session on each server in turn, waits until the server has caught up with its
// leader, and passes the connection to the function `use`.
func onEach(addrs []string, use func(*rawclient.Conn) error) error {
	for _, addr := range addrs {
		err := withSession(addr, func(conn *rawclient.Conn) error {
			if _, err := succeed(conn, rawclient.Sync()); err != nil {
				return err
			}
			return use(conn)
		})
		if err != nil {
			return fmt.Errorf("checking %s: %w", addr, err)
		}
	}
	return nil
}

func withSession(addr string, use func(*rawclient.Conn) error) error {
	conn, err := connect(addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// succeed pipelines the requests and returns the replies. It returns an error if any
// reply has an error code.
func succeed(conn *rawclient.Conn, requests ...rawclient.Request) ([]rawclient.Frame, error) {
	replies, err := conn.Do(requests...)
	for _, f := range replies {
		if f.Code != wire.OK {
			return nil, fmt.Errorf("got %v", f)
		}
	}
	return replies, err
}
