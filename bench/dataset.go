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
	// tagSize is the length of the node's number, with which its data begins.
	tagSize = 4
)

// A dataset is a number of nodes under root, each with data of one size.
type dataset struct{ nodes, size int }

func nodePath(node int) string { return fmt.Sprintf("%s/%0*d", root, pathDigits, node) }

// value returns a node's data. Only the tag differs between nodes, so that the
// generator can check all of a reply against bytes that are in its cache.
func (d dataset) value(node int) []byte {
	data := make([]byte, d.size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It cannot fail.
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

// await returns once every server has every node.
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

// audit demands that every server has applied exactly so many writes.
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

// onEach calls use for each server, once that has caught up with its leader.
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

// succeed is Do, but a reply with an error code is an error.
func succeed(conn *rawclient.Conn, requests ...rawclient.Request) ([]rawclient.Frame, error) {
	replies, err := conn.Do(requests...)
	for _, f := range replies {
		if f.Code != wire.OK {
			return nil, fmt.Errorf("got %v", f)
		}
	}
	return replies, err
}
