package cluster

import (
	"errors"
	"fmt"
	"strings"
)

// Complaints reports each sign in a server's log that a txn did not fit its tree,
// or that it did not understand a peer. Unlike mntr, it covers processes that have ended.
func (c *Cluster) Complaints() error {
	return c.search(
		"digest differs", "tree differs", "First digest mismatch", "Digests are not matching",
		"Unknown packet type", "unexpected quorum packet", "Got unexpected packet", "Unreasonable length",
	)
}

func (c *Cluster) search(signs ...string) error {
	var errs []error
	for _, s := range c.Servers {
		log := s.Log()
		for _, sign := range signs {
			if at := strings.Index(log, sign); at >= 0 {
				const around = 1500
				errs = append(errs, fmt.Errorf("the log of %v has %q:\n%s", s, sign, log[max(0, at-around):min(len(log), at+around)]))
			}
		}
	}
	return errors.Join(errs...)
}

// Alarms reports each server that has called its data damaged, or has stayed out
// of its ensemble. Where no accident has happened, either is a false alarm.
func (c *Cluster) Alarms() error {
	return c.search("the data is damaged", "stays out")
}
