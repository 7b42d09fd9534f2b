package cluster

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Complaints searches every server's log for signs that a txn did not fit the server's
// tree, or that the server did not understand a peer. It returns an error for each sign.
// Unlike the counters of mntr, the log also covers processes that have ended.
func (c *Cluster) Complaints() error {
	return c.search(
		"digest differs", "tree differs", "First digest mismatch", "Digests are not matching",
		"Unknown packet type", "unexpected quorum packet", "Got unexpected packet", "Unreasonable length",
	)
}

func (c *Cluster) search(signs ...string) error {
	var errs []error
	for _, s := range c.Servers {
		log := withoutFuzzyReplays(s.Log())
		for _, sign := range signs {
			if at := strings.Index(log, sign); at >= 0 {
				const around = 1500
				errs = append(errs, fmt.Errorf("the log of %v has %q:\n%s", s, sign, log[max(0, at-around):min(len(log), at+around)]))
			}
		}
	}
	return errors.Join(errs...)
}

// The regular expression `replay` matches the part of Apache's log in which Apache reads a
// snapshot and replays the txns that follow it. It captures the zxid in the snapshot's file
// name and the zxid of the snapshot's digest. The two differ if the snapshot is fuzzy.
var replay = regexp.MustCompile(`Reading snapshot \S*snapshot\.([0-9a-f]+)\S*\n.*with zxid as 0x([0-9a-f]+),.*\n(?:.*\n)*?.*txns loaded in`)

// withoutFuzzyReplays removes the lines that Apache logs while it replays its txn log
// over a fuzzy snapshot, which is a snapshot that Apache took during writes. Apache
// sometimes reports a false digest mismatch there. zooid's snapshots are exact, so the
// lines about those snapshots are kept.
func withoutFuzzyReplays(log string) string {
	return replay.ReplaceAllStringFunc(log, func(lines string) string {
		if zxids := replay.FindStringSubmatch(lines); zxids[1] != zxids[2] {
			return ""
		}
		return lines
	})
}

// Alarms returns an error for each server that has logged that its data is damaged, or that it
// refuses to join its ensemble. In a test that has not harmed any data, either message is a
// false alarm.
func (c *Cluster) Alarms() error {
	return c.search("the data is damaged", "stays out")
}
