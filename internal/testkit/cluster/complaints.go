package cluster

import (
	"errors"
	"fmt"
	"regexp"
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

// replay matches Apache's log from the reading of a snapshot to the end of the txns
// after it. It captures the zxid in the snapshot's name and that of its digest.
var replay = regexp.MustCompile(`Reading snapshot \S*snapshot\.([0-9a-f]+)\S*\n.*with zxid as 0x([0-9a-f]+),.*\n(?:.*\n)*?.*txns loaded in`)

// withoutFuzzyReplays removes what Apache says while it replays its log over a snapshot
// that it took during writes, where it now and then reports a false digest mismatch.
// zooid's snapshots are exact, so what Apache says about those stays.
func withoutFuzzyReplays(log string) string {
	return replay.ReplaceAllStringFunc(log, func(lines string) string {
		if zxids := replay.FindStringSubmatch(lines); zxids[1] != zxids[2] {
			return ""
		}
		return lines
	})
}

// Alarms reports each server that has called its data damaged, or has stayed out
// of its ensemble. Where no accident has happened, either is a false alarm.
func (c *Cluster) Alarms() error {
	return c.search("the data is damaged", "stays out")
}
